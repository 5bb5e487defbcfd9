// Sets up a build so that every way of finding CUDA leads to the variant's toolkit and the shim.
#pragma once

#include "warpwatch/v1/task.pb.h"
#include "worker/task/sandbox.h"
#include "worker/task/task_context.h"

namespace warpwatch {

// Lays out the task's folder as worker/build/shim.h describes, except for the snapshot. It adds
// cuda/, a toolkit with the standard layout whose nvcc is the shim. Returns the environment for the
// build.
absl::StatusOr<Environment> MakeToolkitView(const TaskContext& place, const v1::BuildSpec& spec,
                                            const v1::Toolkit& toolkit,
                                            const std::string& host_compiler);

// Whether a command may have used the toolkit, by calling nvcc or by reading any of its files. This
// must be called before the worker itself follows the links in the task's folder.
bool WasToolkitUsed(const fs::path& task_folder);

}  // namespace warpwatch
