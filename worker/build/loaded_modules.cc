#include "worker/build/loaded_modules.h"

#include "lib/codegen/kernel_name.h"

namespace warpwatch {

absl::Status AddLoadedModules(const std::vector<LoadedModule>& modules, const fs::path& task_folder,
                              const ScriptRunner& run_script, FileMap& artifact) {
  RecordedCalls replayable;
  // By cubin and symbol.
  std::map<std::pair<fs::path, std::string>, std::string> names;
  int number = 0;
  for (const LoadedModule& module : modules) {
    const fs::path name = fmt::format("{}/{}", module.is_spare ? "spare" : "loaded", ++number);
    const fs::path folder = task_folder / name;
    RETURN_IF_ERROR(CopyFile(module.cubin, folder / "module.cubin"));
    if (!module.ptx.empty()) RETURN_IF_ERROR(CopyFile(module.ptx, folder / "module.ptx"));
    RETURN_IF_ERROR(WriteFile(folder / "call", module.call.SerializeAsString()));
    RETURN_IF_ERROR(WriteFile(folder / "kernels", module.launched.SerializeAsString()));
    for (const fs::path& file : ListFolder(folder)) artifact[name / file.filename()] = file;
    for (const v1::CompiledKernel& kernel : module.launched.kernels()) {
      if (kernel.origin() != v1::CODE_ORIGIN_ELSEWHERE)
        names[{folder / "module.cubin", SymbolOf(kernel.mangled_name())}] = kernel.mangled_name();
    }
    if (!module.ptx.empty()) replayable.push_back({.folder = folder});
  }
  const auto name_of = [&](const fs::path& cubin, const std::string& symbol) {
    return names[{cubin, symbol}];
  };
  return AddReplayCatalog(replayable, task_folder, run_script, artifact, name_of);
}

absl::StatusOr<std::vector<LoadedModule>> FetchLoadedModules(const v1::Reassembly& reassembly,
                                                             const TaskContext& place) {
  const std::stop_token stop = place.attempt.stop_token();
  ASSIGN_OR_RETURN(const v1::Tree tree, place.blobs.FetchTree(reassembly.artifact(), stop));
  RETURN_IF_ERROR(
      place.blobs.Unpack(tree, reassembly.folder() + "/", place.folder / "earlier", stop));
  std::vector<LoadedModule> modules;
  for (const fs::path& folder : ListFolder(place.folder / "earlier")) {
    LoadedModule& module = modules.emplace_back(LoadedModule{.cubin = folder / "module.cubin"});
    if (IsFile(folder / "module.ptx")) module.ptx = folder / "module.ptx";
    ASSIGN_OR_RETURN(const std::string call, ReadFile(folder / "call"));
    ASSIGN_OR_RETURN(const std::string kernels, ReadFile(folder / "kernels"));
    if (!module.call.ParseFromString(call) || !module.launched.ParseFromString(kernels))
      return Failure("a run's artifact has a corrupt module");
  }
  return modules;
}

}  // namespace warpwatch
