// The command line of warpwatch-worker.
#pragma once

#include "lib/text/text.h"
#include "worker/inventory/gpus.h"

namespace warpwatch {

// Runs warpwatch-worker and returns its exit status. Tests call this with a replayed GPU.
int WorkerMain(const Strings& arguments, Gpus& gpus);

}  // namespace warpwatch
