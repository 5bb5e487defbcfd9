// The worker's main loop: its heartbeat, its periodic jobs and its slots.
#pragma once

#include "worker/daemon/settings.h"
#include "worker/inventory/gpus.h"

namespace warpwatch {

// Runs the worker until it is told to stop. On SIGTERM it finishes its tasks and exits. On SIGINT
// or a second SIGTERM it releases its tasks to the queue and exits. It scans the machine again on
// SIGHUP and after `warpwatch toolkit add`.
absl::Status RunDaemon(const WorkerSettings& settings, Gpus& gpus);

}  // namespace warpwatch
