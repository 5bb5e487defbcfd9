// Runs the server's periodic background work.
#pragma once

#include <absl/time/time.h>

#include <functional>
#include <thread>

#include "lib/status/status.h"

namespace warpwatch {

// Calls `work` repeatedly on a new thread, with `pause` between calls, until the returned thread is
// destroyed. An error that repeats is logged only once.
std::jthread StartPeriodic(absl::Duration pause, std::function<absl::Status()> work);

}  // namespace warpwatch
