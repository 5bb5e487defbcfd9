// Attributes a build's CPU time to nvcc's stages. Elapsed times would depend on the machine's load.
#pragma once

#include <string>

#include "lib/files/files.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// The total CPU time in a file that holds the output of the shell's `times`.
double ReadCpuSeconds(const fs::path& file);

// A recorded call's CPU time divided by its elapsed time. nvcc and ptxas report only elapsed times,
// which this factor converts.
double CpuShareOf(const fs::path& call_folder);

// Divides a recorded call's CPU time among its stages, in proportion to their elapsed times.
void AddStageTimes(const fs::path& call_folder, v1::BuildResult& result);

// The stage that a call had reached when its build was stopped, judged by its intermediate files,
// as in "ptxas, on solver". Empty if no call was compiling for the GPU.
std::string UnfinishedStage(const fs::path& task_folder);

}  // namespace warpwatch
