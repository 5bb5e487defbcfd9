// Performs a build that is a Reassembly: ptxas alone, on single kernels of an earlier build.
#pragma once

#include "worker/build/toolchain.h"

namespace warpwatch {

// A kernel that ptxas refuses with its setting is left out, unless all are.
//
// For a capture, the artifact's capture/ has:
//
//   kernel.ptx, kernel.cubin   the kernel alone
//   command                    the nvcc command that turns the one into the other
//   kernel.sass                if some toolkit on the worker has nvdisasm
//   unoptimised.cubin          if ptxas -O0 accepts the kernel
//   tracker.cubin              if the kernel can be made to mark the pages that it touches
absl::StatusOr<v1::BuildResult> Reassemble(const v1::BuildSpec& spec, Toolchain& toolchain,
                                           const TaskContext& place);

}  // namespace warpwatch
