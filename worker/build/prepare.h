// A build's prepare step, which a worker does once for all variants.
#pragma once

#include <functional>

#include "warpwatch/v1/suite.pb.h"
#include "worker/task/task_context.h"

namespace warpwatch {

// Fills the task's source/ with what the step leaves: from the worker's cache, or else by
// unpacking its inputs there and calling `run`, which says whether the result may be kept.
absl::Status Prepare(const v1::Build& build, const v1::Tree& snapshot, const TaskContext& place,
                     const std::function<absl::StatusOr<bool>()>& run);

}  // namespace warpwatch
