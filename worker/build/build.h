#pragma once

#include "warpwatch/v1/task.pb.h"
#include "worker/task/task_context.h"

namespace warpwatch {

// Builds in a clean copy of the snapshot, and uploads the artifact. The user's failure is a
// result; an error is the farm's.
absl::StatusOr<v1::BuildResult> Build(const v1::BuildSpec& spec, const TaskContext& place);

}  // namespace warpwatch
