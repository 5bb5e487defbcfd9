// A build's prepare step, whose result a worker reuses for the builds that it is valid for.
#pragma once

#include <functional>

#include "warpwatch/v1/task.pb.h"
#include "worker/task/task_context.h"

namespace warpwatch {

// The builds for one arch that can reuse what a prepare step left.
enum class PrepareReuse {
  kAllVariants,
  // The step looked at the toolkit, so its result may describe that toolkit.
  kSameToolchain,
  // The step failed, or it compiled something, which each build must record for itself.
  kNone,
};

// Fills the task's source/ with the step's result. If the worker's cache lacks it, this unpacks the
// step's inputs there and calls `run`.
absl::Status Prepare(const v1::BuildSpec& spec, const v1::Tree& snapshot, const TaskContext& place,
                     const std::function<absl::StatusOr<PrepareReuse>()>& run);

}  // namespace warpwatch
