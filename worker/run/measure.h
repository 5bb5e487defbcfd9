// Performs a run task: the measurement of one benchmark's variants on one GPU.
#pragma once

#include "warpwatch/v1/task.pb.h"
#include "worker/inventory/gpus.h"
#include "worker/task/task_context.h"

namespace warpwatch {

// Runs the variants in interleaved rounds, each time in a fresh process and folder. A variant that
// fails by its own fault is dropped, and the others continue. An error status means that the farm
// failed; a benchmark's failure is reported in the result. If the run's focus has a pass, that
// is done instead.
absl::StatusOr<v1::RunResult> Measure(const v1::RunSpec& spec, const v1::Gpu& gpu, Gpus& gpus,
                                      const TaskContext& context);

}  // namespace warpwatch
