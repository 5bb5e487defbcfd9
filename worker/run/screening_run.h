// A run with PASS_SCREEN: it replays many builds of a few kernels, and runs no program to its end.
#pragma once

#include "worker/run/run_state.h"

namespace warpwatch {

absl::Status Screen(RunState& run);

}  // namespace warpwatch
