// Attributes a build's time to nvcc's stages.
#pragma once

#include <string>

#include "lib/files/files.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Adds the times in a table that `nvcc --time` wrote.
void AddStageTimes(std::string_view table, v1::BuildResult& result);

// The stage that a call had reached when its build was stopped, judged by its intermediate files,
// as in "ptxas, on solver". Empty if no call was compiling for the GPU.
std::string UnfinishedStage(const fs::path& task_folder);

}  // namespace warpwatch
