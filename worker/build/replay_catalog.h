// Prepares a build for replay: lists its cubins and kernels, and assembles its referees.
#pragma once

#include <functional>

#include "worker/build/calls.h"

namespace warpwatch {

// Runs a shell script in the task's folder, where the toolkits are as worker/build/shim.h says. It
// returns OK whatever the script's exit status.
using ScriptRunner = std::function<absl::Status(const std::string& script)>;

// The name under which a cubin's kernel is listed, or "" to leave it out.
using CatalogNamer = std::function<std::string(const fs::path& cubin, const std::string& symbol)>;

// Adds "catalog" and "referees/" to the artifact. A referee that cannot be assembled is left out.
absl::Status AddReplayCatalog(const RecordedCalls& calls, const fs::path& task_folder,
                              const ScriptRunner& run_script, FileMap& artifact,
                              const CatalogNamer& name_of = nullptr);

}  // namespace warpwatch
