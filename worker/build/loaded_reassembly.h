// Assembles the PTX that a run's JIT compiler wrote, with another variant's ptxas and flags. That
// gives the variant's machine code without running the program.
#pragma once

#include "worker/build/toolchain.h"

namespace warpwatch {

// The specification's reassembly must name a run's artifact. Other modules are left out, unless
// they have kernels to be listed.
absl::StatusOr<v1::BuildResult> ReassembleLoaded(const v1::BuildSpec& spec, Toolchain& toolchain,
                                                 const TaskContext& place);

}  // namespace warpwatch
