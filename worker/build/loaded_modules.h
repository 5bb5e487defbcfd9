// The modules whose code a run loaded, as RunResult.artifact holds them.
#pragma once

#include "worker/build/replay_catalog.h"
#include "worker/task/task_context.h"

namespace warpwatch {

struct LoadedModule {
  fs::path cubin;
  // Empty if it is unknown.
  fs::path ptx;
  // The options of nvcc with which ptxas made the cubin of the PTX, less the variant's flags. They
  // are known only if the variant's ptxas did so in one step.
  v1::CompilerCall call;
  // It has the kernels that were launched, under their specialisations' names.
  v1::BuildResult launched;
  // As in CatalogModule.
  bool is_spare = false;
};

// Copies the modules to loaded/N/ or spare/N/ in the task's folder, and adds those files to the
// artifact, with a replay catalog of the kernels that the variant compiled.
absl::Status AddLoadedModules(const std::vector<LoadedModule>& modules, const fs::path& task_folder,
                              const ScriptRunner& run_script, FileMap& artifact);

// Copies them from a run's artifact to earlier/ in the task's folder.
absl::StatusOr<std::vector<LoadedModule>> FetchLoadedModules(const v1::Reassembly& reassembly,
                                                             const TaskContext& place);

}  // namespace warpwatch
