// The checks behind `warpwatch doctor` and `warpwatch-worker --check`.
#pragma once

#include "warpwatch/v1/cli.pb.h"
#include "worker/daemon/settings.h"
#include "worker/inventory/gpus.h"

namespace warpwatch {

// Checks that this machine can build, sandbox, run and trace a program. Each check that fails says
// how to fix the problem.
v1::Diagnosis DiagnoseMachine(const WorkerSettings& settings, Gpus& gpus);

}  // namespace warpwatch
