// Adds the SASS and PTX of the kernels in BuildSpec.listed_kernels to a build's result.
#pragma once

#include "lib/blobs/tree.h"
#include "warpwatch/v1/task.pb.h"
#include "worker/task/task_context.h"

namespace warpwatch {

// Reads the artifact's cubins and PTX, and adds the source lines that they refer to. A cubin that
// cannot be disassembled is left out, and the task's log says why. The kernels' preprocessed
// sources are added to the artifact.
absl::Status AddListings(const v1::BuildSpec& spec, FileMap& artifact, const TaskContext& place,
                         v1::BuildResult& result);

}  // namespace warpwatch
