// Reads a build's kernels from the logs and cubins of its nvcc calls.
#pragma once

#include <string>
#include <vector>

#include "worker/build/calls.h"

namespace warpwatch {

struct BuiltKernel {
  v1::CompiledKernel compiled;
  // The output of the call that compiled the kernel.
  std::string output;
  // Whether the kernel is in a cubin, fatbin or PTX file, which a program can load at run time.
  bool in_module = false;
};

absl::StatusOr<std::vector<BuiltKernel>> ReadKernels(const RecordedCalls& calls,
                                                     const std::string& arch);

}  // namespace warpwatch
