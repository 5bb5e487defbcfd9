// A run with PASS_PROFILE: Nsight Compute measures one launch of each kernel in each variant's own
// program.
#pragma once

#include "worker/run/run_state.h"

namespace warpwatch {

absl::Status Profile(RunState& run);

}  // namespace warpwatch
