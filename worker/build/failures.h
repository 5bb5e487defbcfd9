// Reads the output of a build that failed.
#pragma once

#include <string>

#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// The part of the output around its first error. The last lines alone would often miss it, because
// a parallel make keeps going for a while after an error.
std::string ErrorLines(const std::string& output);

// If the build failed only because the toolkit or the job's arch cannot take its input, the cause
// and the next step. Otherwise empty.
std::string WhyInputIsUnsupported(const std::string& output, const v1::Toolkit& toolkit,
                                  const std::string& arch);

}  // namespace warpwatch
