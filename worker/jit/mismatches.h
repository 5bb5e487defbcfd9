// Recognises the ways in which a program and a variant's toolkit do not fit together. None of them
// is a fault of either.
#pragma once

#include "worker/build/toolkit_libraries.h"
#include "worker/run/trace.h"

namespace warpwatch {

// Why the program cannot have been given the variant's NVRTC, or "" if it can or has loaded none.
std::string WhyNvrtcIsNotReplaced(const Trace& trace, const Toolkits& toolkits);

// If a failed program's output shows that it cannot use the toolkit, the reason. Otherwise "".
std::string WhyToolkitIsUnusable(const std::string& output, const Trace& trace,
                                 const Toolkits& toolkits, const std::string& arch);

// "nvrtc" or "nvJitLink" if a failed program's other libraries need a newer one. Otherwise "".
std::string OutdatedLibraryIn(const std::string& output);

}  // namespace warpwatch
