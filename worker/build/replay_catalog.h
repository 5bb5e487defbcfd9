// Prepares a build for replay: lists its cubins and kernels, and assembles its referees.
#pragma once

#include <functional>

#include "worker/build/calls.h"

namespace warpwatch {

// Runs a shell script in the task's folder, where the toolkits are as worker/build/shim.h says. It
// returns OK whatever the script's exit status.
using ScriptRunner = std::function<absl::Status(const std::string& script)>;

// Adds "catalog" and "referees/" to the artifact. A referee that cannot be assembled is left out.
absl::Status AddReplayCatalog(const RecordedCalls& calls, const fs::path& task_folder,
                              const ScriptRunner& run_script, FileMap& artifact);

}  // namespace warpwatch
