#include "worker/build/replay_catalog.h"

#include <elf.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <list>

#include "lib/codegen/bytes.h"
#include "lib/codegen/cubin.h"
#include "lib/codegen/kernel_name.h"
#include "lib/codegen/ptx_disturbance.h"
#include "lib/compare/outputs.h"
#include "worker/build/kernel_traits.h"

namespace warpwatch {
namespace {

// With at most 64 registers a thread, a referee can be launched in blocks of any size.
constexpr char kRefereeScriptStart[] = R"(
PATH=mixed/mixed:toolkit/bin:$PATH
assemble() { ptxas -O0 --maxrregcount=64 -w "$@"; }
)";
// Linux limits the length of a single argument to 128 KiB.
constexpr std::size_t kMaxEntryListBytes = 100'000;

// The PTX files from which a cubin was made.
struct CubinSources {
  std::vector<fs::path> files;
  bool linked = false;
};

// The name of an intermediate file without its arch and extension: "solver" for solver.sm_90.cubin.
std::string StemOfKeptFile(const fs::path& file) {
  static const LazyRE2 kEnding = {R"((\.(compute|sm)_\d+[af]?)*\.(ptx|cubin|module_id)$)"};
  std::string name = file.filename();
  RE2::Replace(&name, *kEnding, "");
  return name;
}

std::vector<fs::path> PtxFilesBeside(const fs::path& file, const RecordedCall& call) {
  std::vector<fs::path> files = call.DeviceCodeFiles();
  std::erase_if(files, [&](const fs::path& other) {
    return other.extension() != ".ptx" || StemOfKeptFile(other) != StemOfKeptFile(file);
  });
  return files;
}

bool OptimisesAtLinkTime(const RecordedCall& call) {
  return std::ranges::any_of(call.call.arguments(), [](const std::string& argument) {
    return RE2::PartialMatch(argument, "^-(dlto|lto|-dlink-time-opt)|lto_[0-9]");
  });
}

class CatalogMaker {
 public:
  CatalogMaker(const RecordedCalls& calls, fs::path task_folder, const CatalogNamer& name_of)
      : task_folder_(std::move(task_folder)), name_of_(name_of) {
    for (const RecordedCall& call : calls) {
      for (const fs::path& file : ListFolder(call.folder)) {
        if (file.extension() != ".module_id") continue;
        std::ranges::copy(PtxFilesBeside(file, call),
                          std::back_inserter(ptx_by_module_id_[ReadFile(file).value_or("")]));
      }
    }
  }

  absl::Status AddCubin(const fs::path& cubin, const RecordedCall& call) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(cubin));
    const auto kernels = ReadCubin(bytes);
    if (!kernels.ok() || kernels->empty() || ReadAt<Elf64_Ehdr>(bytes, 0)->e_type == ET_REL)
      return absl::OkStatus();
    const CubinSources sources = SourcesOf(cubin, call);
    std::list<std::pair<std::string, PtxModule>> parsed;
    std::vector<const PtxModule*> modules;
    for (const fs::path& file : sources.files) {
      auto& [text, module] = parsed.emplace_back();
      ASSIGN_OR_RETURN(text, ReadFile(file));
      module = ParsePtx(text);
      modules.push_back(&module);
    }
    LinkedPtx ptx(modules);
    v1::CatalogModule& module = *catalog_.add_modules();
    module.set_cubin(InTask(cubin));
    module.mutable_globals()->Add(ptx.globals().begin(), ptx.globals().end());
    for (const auto& [name, compiled] : *kernels) {
      v1::CatalogKernel kernel;
      kernel.set_mangled_name(compiled.mangled_name());
      kernel.set_code_digest(compiled.code_digest());
      kernel.set_registers(compiled.resources().registers());
      const std::string listed = name_of_ ? name_of_(cubin, name) : kernel.mangled_name();
      if (listed.empty() || !ptx.Describe(kernel)) continue;
      kernel.set_mangled_name(listed);
      *module.add_kernels() = std::move(kernel);
    }
    // Link-time optimisation compiles the code again, so this PTX is not what ptxas was given.
    if (!OptimisesAtLinkTime(call)) PlanReferee(sources, kernels->begin()->second.arch(), module);
    return absl::OkStatus();
  }

  absl::Status Finish(const ScriptRunner& run_script, FileMap& artifact) {
    for (const auto& [original, copy] : copies_) {
      ASSIGN_OR_RETURN(std::string ptx, ReadFile(original));
      RETURN_IF_ERROR(WriteFile(task_folder_ / copy, Disturbed(std::move(ptx))));
    }
    if (!script_.empty()) RETURN_IF_ERROR(run_script(kRefereeScriptStart + script_));
    for (v1::CatalogModule& module : *catalog_.mutable_modules()) {
      const fs::path referee = task_folder_ / module.referee();
      if (IsFile(referee)) {
        artifact[module.referee()] = referee;
      } else {
        module.clear_referee();
      }
    }
    artifact["catalog"] = task_folder_ / "catalog";
    return WriteFile(task_folder_ / "catalog", catalog_.SerializeAsString());
  }

 private:
  std::string InTask(const fs::path& file) const {
    return ValidText(file.lexically_relative(task_folder_).string());
  }

  // A device link leaves a file that registers each of its modules by id. If two compilations gave
  // the same id, it is unknown which of them was linked.
  CubinSources SourcesOf(const fs::path& cubin, const RecordedCall& call) {
    static const LazyRE2 kRegistration = {R"(DEFINE_REGISTER_FUNC\((\w+)\))", RE2::Latin1};
    const auto registrations = ReadFile(call.folder / (StemOfKeptFile(cubin) + ".reg.c"));
    if (!registrations.ok()) return {PtxFilesBeside(cubin, call)};
    CubinSources sources{.linked = true};
    re2::StringPiece rest(*registrations);
    for (std::string id; RE2::FindAndConsume(&rest, *kRegistration, &id);) {
      const std::vector<fs::path>& files = ptx_by_module_id_[id];
      if (files.size() == 1) sources.files.push_back(files[0]);
    }
    return sources;
  }

  void PlanReferee(const CubinSources& sources, const std::string& arch,
                   v1::CatalogModule& module) {
    Strings entries;
    for (const v1::CatalogKernel& kernel : module.kernels()) {
      if (CanBeRefereed(kernel)) entries.push_back(SymbolOf(kernel.mangled_name()));
    }
    if (entries.empty() || (!sources.linked && sources.files.size() != 1)) return;
    module.set_referee(fmt::format("referees/{}.cubin", catalog_.modules_size()));
    const std::string arch_option = "-arch=" + arch;
    Strings command = {sources.linked ? "nvlink" : "assemble", arch_option, "-o", "referees/new"};
    if (sources.linked) {
      for (const fs::path& file : sources.files) command.push_back(ObjectOf(file, arch_option));
    } else {
      const std::string list = fmt::to_string(fmt::join(entries, ","));
      if (list.size() < kMaxEntryListBytes) command.push_back("--entry=" + list);
      command.push_back(DelayedCopyOf(sources.files[0]));
    }
    script_ += fmt::format("{} && mv referees/new {}\n", ShellJoin(command), module.referee());
  }

  // With random delays, the referee of a kernel that has a race does not repeat itself, and so
  // accuses no build.
  std::string DelayedCopyOf(const fs::path& ptx) {
    return copies_.emplace(ptx, fmt::format("referees/{}.ptx", copies_.size())).first->second;
  }

  // Several links may share one object, which is assembled once.
  std::string ObjectOf(const fs::path& ptx, const std::string& arch_option) {
    const bool is_new = !copies_.contains(ptx);
    const std::string copy = DelayedCopyOf(ptx);
    std::string object = copy + ".cubin";
    if (is_new) script_ += ShellJoin({"assemble", arch_option, "-c", "-o", object, copy}) + "\n";
    return object;
  }

  const fs::path task_folder_;
  const CatalogNamer& name_of_;
  std::map<std::string, std::vector<fs::path>> ptx_by_module_id_;
  // The PTX files that referees need, and the path in the task's folder for the copy of each.
  std::map<fs::path, std::string> copies_;
  std::string script_;
  v1::ReplayCatalog catalog_;
};

}  // namespace

absl::Status AddReplayCatalog(const RecordedCalls& calls, const fs::path& task_folder,
                              const ScriptRunner& run_script, FileMap& artifact,
                              const CatalogNamer& name_of) {
  CatalogMaker maker(calls, task_folder, name_of);
  for (const RecordedCall& call : calls) {
    for (const fs::path& file : call.DeviceCodeFiles()) {
      if (file.extension() == ".cubin") RETURN_IF_ERROR(maker.AddCubin(file, call));
    }
  }
  return maker.Finish(run_script, artifact);
}

}  // namespace warpwatch
