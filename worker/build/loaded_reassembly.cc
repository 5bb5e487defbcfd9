#include "worker/build/loaded_reassembly.h"

#include <re2/re2.h>

#include "lib/codegen/kernel_name.h"
#include "lib/suite/no_build.h"
#include "worker/build/kernels.h"
#include "worker/build/listings.h"
#include "worker/build/loaded_modules.h"

namespace warpwatch {
namespace {

class LoadedReassembler {
 public:
  LoadedReassembler(const v1::BuildSpec& spec, Toolchain& toolchain, const TaskContext& place)
      : spec_(spec), toolchain_(toolchain), place_(place), source_(place.folder / "source") {}

  absl::StatusOr<v1::BuildResult> Run() {
    RETURN_IF_ERROR(MakeFolder(source_));
    // Listings quote the source.
    if (!spec_.listed_kernels().empty()) {
      const std::stop_token stop = place_.attempt.stop_token();
      ASSIGN_OR_RETURN(const v1::Tree snapshot, place_.blobs.FetchTree(spec_.snapshot(), stop));
      RETURN_IF_ERROR(place_.blobs.Unpack(snapshot, "", source_, stop));
    }
    ASSIGN_OR_RETURN(std::vector<LoadedModule> earlier,
                     FetchLoadedModules(spec_.reassembly(), place_));
    std::vector<LoadedModule> assembled;
    for (LoadedModule& module : earlier) {
      if (!module.call.arguments().empty() && !spec_.keeps_own_compilers()) {
        RETURN_IF_ERROR(Assemble(module));
        if (toolchain_.failure()) return *toolchain_.failure();
        result_.mutable_kernels()->MergeFrom(module.launched.kernels());
        assembled.push_back(module);
      }
      RETURN_IF_ERROR(List(module));
    }
    ASSIGN_OR_RETURN(FileMap artifact, FetchTuningResults());
    const auto without_referees = [](const std::string&) { return absl::OkStatus(); };
    RETURN_IF_ERROR(AddLoadedModules(assembled, place_.folder, without_referees, artifact));
    return toolchain_.Finish(artifact, std::move(result_));
  }

 private:
  // A run finds them in its build's artifact.
  absl::StatusOr<FileMap> FetchTuningResults() const {
    const std::stop_token stop = place_.attempt.stop_token();
    ASSIGN_OR_RETURN(const v1::Tree tree,
                     place_.blobs.FetchTree(spec_.reassembly().artifact(), stop));
    FileMap files;
    for (const v1::TreeFile& file : tree.files()) {
      if (!file.path().starts_with("tuning/")) continue;
      ASSIGN_OR_RETURN(files[file.path()], place_.blobs.Fetch(file.digest(), stop));
    }
    return files;
  }

  // A JIT compiler writes the newest version of PTX that its ptxas reads, so this does the same.
  absl::StatusOr<std::string> NewestPtxVersion() {
    RETURN_IF_ERROR(WriteFile(place_.folder / "probe.ptx", ".version 99.9\n"));
    const char* toolkit = spec_.ptxas_toolkit().empty() ? "toolkit" : "ptxas-toolkit";
    const Command probe{
        .arguments = {place_.sandbox.Inside(toolkit) / "bin/ptxas", "probe.ptx", "-o", "/dev/null"},
        .environment = toolchain_.environment()};
    ASSIGN_OR_RETURN(const Exit exit,
                     warpwatch::Run(place_.sandbox.Confine(probe, {.mounts = toolchain_.Mounts()}),
                                    place_.attempt.stop_token()));
    std::string version;
    if (RE2::PartialMatch(exit.output, R"(current version is '([\d.]+)')", &version))
      return version;
    return Failure("ptxas does not say which PTX it reads: {}", LastLines(exit.output, 1));
  }

  absl::Status Assemble(LoadedModule& module) {
    if (ptx_version_.empty()) {
      ASSIGN_OR_RETURN(ptx_version_, NewestPtxVersion());
    }
    ASSIGN_OR_RETURN(std::string ptx, ReadFile(module.ptx));
    RE2::Replace(&ptx, R"((?m)^\s*\.version\s+[\d.]+)", ".version " + ptx_version_);
    RETURN_IF_ERROR(WriteFile(module.ptx, ptx));
    const auto inside = [&](const fs::path& file) {
      return place_.sandbox.Inside(file.lexically_relative(place_.folder));
    };
    Strings arguments = {"-cubin", inside(module.ptx), "-o", inside(module.cubin)};
    arguments.insert(arguments.end(), module.call.arguments().begin(),
                     module.call.arguments().end());
    RemoveAll(place_.folder / "calls");
    RETURN_IF_ERROR(toolchain_.Nvcc(std::move(arguments)));
    if (toolchain_.failure()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::vector<BuiltKernel> built,
                     ReadKernels(ListCalls(place_.folder), spec_.arch()));
    for (v1::CompiledKernel& kernel : *module.launched.mutable_kernels()) {
      const auto same = std::ranges::find_if(built, [&](const BuiltKernel& each) {
        return each.compiled.mangled_name() == SymbolOf(kernel.mangled_name());
      });
      if (same == built.end()) return Failure("ptxas did not report {}", kernel.mangled_name());
      kernel.set_code_digest(same->compiled.code_digest());
      *kernel.mutable_resources() = same->compiled.resources();
      *kernel.mutable_notes() = same->compiled.notes();
      *kernel.mutable_callees() = same->compiled.callees();
    }
    return absl::OkStatus();
  }

  // Each module is listed alone, since another may have a kernel of the same symbol.
  absl::Status List(const LoadedModule& module) {
    for (const v1::CompiledKernel& kernel : module.launched.kernels()) {
      const std::string name = ReadableName(kernel.mangled_name());
      if (std::ranges::count(spec_.listed_kernels(), name) == 0) continue;
      v1::BuildSpec alone;
      alone.add_listed_kernels(SymbolOf(name));
      FileMap files = {{"calls/1/module.cubin", module.cubin}};
      if (!module.ptx.empty()) files["calls/1/module.ptx"] = module.ptx;
      RETURN_IF_ERROR(AddListings(alone, files, place_, result_));
      result_.mutable_listings()->rbegin()->set_name(name);
    }
    return absl::OkStatus();
  }

  const v1::BuildSpec& spec_;
  Toolchain& toolchain_;
  const TaskContext& place_;
  const fs::path source_;
  std::string ptx_version_;
  v1::BuildResult result_ = ResultWithNoBuild();
};

}  // namespace

absl::StatusOr<v1::BuildResult> ReassembleLoaded(const v1::BuildSpec& spec, Toolchain& toolchain,
                                                 const TaskContext& place) {
  return LoadedReassembler(spec, toolchain, place).Run();
}

}  // namespace warpwatch
