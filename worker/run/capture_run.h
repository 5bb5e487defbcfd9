// A run with PASS_CAPTURE. It saves one launch, replays it as a minimal bundle's reader will, and
// stores the files as an artifact:
//
//   launch.txt, memory.bin   as share/bundle/replay.cc describes
//   base/, candidate/        the capture/ of each side's reassembly, without its tracker
//   expected.txt             what the replay printed
#pragma once

#include "worker/run/run_state.h"

namespace warpwatch {

absl::Status Capture(RunState& run);

}  // namespace warpwatch
