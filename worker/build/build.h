// Runs a build task: one build of a suite, for one variant and arch.
#pragma once

#include "warpwatch/v1/task.pb.h"
#include "worker/task/task_context.h"

namespace warpwatch {

// Builds in a clean copy of the snapshot, and uploads the artifact. A failure of the user's code or
// build is reported in the result. An error status means that the farm itself failed.
absl::StatusOr<v1::BuildResult> Build(const v1::BuildSpec& spec, const TaskContext& place);

}  // namespace warpwatch
