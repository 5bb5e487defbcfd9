// Turns mangled kernel names into names that can be shown, and matched between builds.
#pragma once

#include <string>

namespace warpwatch {

// The demangled name without the parts that change from build to build: the versions and archs in
// CUB's and Thrust's namespaces, and the hashes given to static and anonymous functions.
std::string ReadableName(const std::string& mangled);

// A readable name without its return type and parameters: "mc_paths<false>".
std::string ShortName(const std::string& readable);

}  // namespace warpwatch
