// Reads a build's kernels from the logs and cubins of its nvcc calls.
#pragma once

#include <string>
#include <vector>

#include "worker/build/calls.h"
#include "worker/build/separate_compilation.h"

namespace warpwatch {

absl::StatusOr<std::vector<BuiltKernel>> ReadKernels(const RecordedCalls& calls,
                                                     const std::string& arch);

}  // namespace warpwatch
