// Reads the nvcc calls that the shim recorded during a build.
#pragma once

#include "lib/blobs/tree.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Adds the calls and their kernels to `result`, and their PTX, cubins and logs to `artifact`.
absl::Status ReadCalls(const fs::path& task_folder, const v1::BuildSpec& spec,
                       v1::BuildResult& result, FileMap& artifact);

}  // namespace warpwatch
