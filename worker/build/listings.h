// The code of the kernels that a build is asked to list.
#pragma once

#include "lib/blobs/tree.h"
#include "warpwatch/v1/task.pb.h"
#include "worker/task/task_context.h"

namespace warpwatch {

// From the artifact's cubins and PTX, with the lines of the snapshot that they name. What cannot be
// had is left out, and the log says why.
absl::Status AddListings(const v1::BuildSpec& spec, const FileMap& artifact,
                         const TaskContext& place, v1::BuildResult& result);

}  // namespace warpwatch
