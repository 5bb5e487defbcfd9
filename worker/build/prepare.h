// A build's prepare step, which a worker runs once and reuses for all variants.
#pragma once

#include <functional>

#include "warpwatch/v1/task.pb.h"
#include "worker/task/task_context.h"

namespace warpwatch {

// Fills the task's source/ with the step's result. If the worker's cache lacks it, this unpacks the
// step's inputs there and calls `run`, which returns whether the result may be cached.
absl::Status Prepare(const v1::BuildSpec& spec, const v1::Tree& snapshot, const TaskContext& place,
                     const std::function<absl::StatusOr<bool>()>& run);

}  // namespace warpwatch
