#include "worker/build/kernels.h"

#include <elf.h>

#include <map>
#include <memory>
#include <utility>

#include "lib/codegen/bytes.h"
#include "lib/codegen/callees.h"
#include "lib/codegen/compiler_log.h"
#include "lib/codegen/cubin.h"
#include "worker/build/stages.h"

namespace warpwatch {
namespace {

struct CallCubin {
  std::string file_name;
  // By mangled name.
  std::map<std::string, v1::CompiledKernel> kernels;
  std::shared_ptr<const CallGraph> graph;
  // Whether it was compiled separately, and has yet to be linked.
  bool relocatable = false;
  // Whether its device functions have sections of their own, as in relocatable code and with -G.
  bool has_call_graph = false;
};

absl::StatusOr<std::vector<CallCubin>> ReadCubins(const RecordedCall& call) {
  std::vector<CallCubin> cubins;
  for (const fs::path& file : call.DeviceCodeFiles()) {
    if (file.extension() != ".cubin") continue;
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
    const auto graph = std::make_shared<CallGraph>();
    auto kernels = ReadCubin(bytes, *graph);
    if (!kernels.ok()) continue;
    const bool relocatable = ReadAt<Elf64_Ehdr>(bytes, 0)->e_type == ET_REL;
    const bool has_call_graph = relocatable || graph->size() > kernels->size();
    cubins.push_back({file.filename(), *std::move(kernels), graph, relocatable, has_call_graph});
  }
  return cubins;
}

// What a call's cubins say of a kernel. `cubin` is null if none of them holds it.
struct TakenKernel {
  v1::CompiledKernel kernel;
  const CallCubin* cubin = nullptr;
};

// Removes a kernel from `cubins` and returns it. The cubins that are named after the sources are
// searched first, in order. Any other is the result of a link.
TakenKernel TakeKernel(const std::string& name, const Strings& sources,
                       std::vector<CallCubin>& cubins) {
  const auto take = [&](const std::string& file_prefix) -> TakenKernel {
    for (CallCubin& cubin : cubins) {
      if (!cubin.file_name.starts_with(file_prefix)) continue;
      if (auto found = cubin.kernels.extract(name)) return {std::move(found.mapped()), &cubin};
    }
    return {};
  };
  for (const std::string& source : sources) {
    TakenKernel taken = take(fs::path(source).stem().string() + ".");
    if (taken.cubin == nullptr) continue;
    taken.kernel.set_source(source);
    return taken;
  }
  TakenKernel taken = take(/*file_prefix=*/"");
  if (!sources.empty()) taken.kernel.set_source(sources.front());
  return taken;
}

// Whether the functions that the log reports after the kernel can be its callees. Where the cubin
// has a call graph, the order of the log means nothing.
bool LogShowsCallees(const CallCubin& cubin, const std::string& kernel) {
  const auto function = cubin.graph->find(kernel);
  return !cubin.has_call_graph &&
         (function == cubin.graph->end() || function->second.may_call_embedded);
}

// Adds the log's figures to those of the cubin, where they are the better ones.
void MergeLogged(const v1::CompiledKernel& logged, bool linked, TakenKernel& taken) {
  const v1::Resources in_cubin = taken.kernel.resources();
  taken.kernel.MergeFrom(logged);
  if (taken.cubin == nullptr) return;
  v1::Resources& resources = *taken.kernel.mutable_resources();
  // nvlink's own figure includes the system's reserve on some archs only.
  if (linked) resources.set_shared_bytes(in_cubin.shared_bytes());
  if (LogShowsCallees(*taken.cubin, logged.mangled_name())) return;
  RemoveCallees(taken.kernel);
  resources.set_stack_bytes(in_cubin.stack_bytes());
}

absl::Status ReadCall(const RecordedCall& call, const std::string& arch, KernelJoiner& joiner) {
  ASSIGN_OR_RETURN(std::vector<CallCubin> cubins, ReadCubins(call));
  ASSIGN_OR_RETURN(const std::string log, ReadFile(call.folder / "log"));
  joiner.AddLog(log);
  for (const CallCubin& cubin : cubins) {
    if (cubin.relocatable) joiner.AddRelocatable(*cubin.graph);
  }
  const double cpu_share = CpuShareOf(call.folder);
  for (const v1::CompiledKernel& logged : ReadCompilerLog(log, arch)) {
    // A report without spills comes from nvlink and not from ptxas.
    const bool linked = call.sources.empty() || !logged.resources().has_spill_store_bytes();
    TakenKernel taken =
        TakeKernel(logged.mangled_name(), linked ? Strings() : call.sources, cubins);
    MergeLogged(logged, linked, taken);
    taken.kernel.set_arch(arch);
    v1::Resources& resources = *taken.kernel.mutable_resources();
    if (resources.has_compile_seconds())
      resources.set_compile_seconds(resources.compile_seconds() * cpu_share);
    ReportedKernel reported{{std::move(taken.kernel), call.output, !call.device_extension.empty()},
                            &call};
    if (taken.cubin != nullptr && (linked || taken.cubin->has_call_graph)) {
      reported.graph = taken.cubin->graph;
      reported.is_relocatable = taken.cubin->relocatable;
    }
    if (linked) {
      joiner.AddLinked(reported);
    } else {
      joiner.AddCompiled(std::move(reported));
    }
  }
  return absl::OkStatus();
}

// A source that is compiled twice, as with different macros, gives kernels of the same name and
// source. Their outputs tell them apart.
void AddOutputsToRepeatedSources(std::vector<BuiltKernel>& kernels) {
  std::map<std::pair<std::string, std::string>, int> uses;
  for (const BuiltKernel& kernel : kernels)
    ++uses[{kernel.compiled.mangled_name(), kernel.compiled.source()}];
  for (BuiltKernel& kernel : kernels) {
    v1::CompiledKernel& compiled = kernel.compiled;
    if (uses[{compiled.mangled_name(), compiled.source()}] == 1 || kernel.output.empty()) continue;
    // A kernel that link-time optimisation compiled has no source.
    compiled.set_source(compiled.source().empty()
                            ? kernel.output
                            : fmt::format("{} in {}", compiled.source(), kernel.output));
  }
}

}  // namespace

absl::StatusOr<std::vector<BuiltKernel>> ReadKernels(const RecordedCalls& calls,
                                                     const std::string& arch) {
  KernelJoiner joiner;
  for (const RecordedCall& call : calls) {
    if (!call.call.is_for_other_archs()) RETURN_IF_ERROR(ReadCall(call, arch, joiner));
  }
  std::vector<BuiltKernel> kernels = std::move(joiner).Finish();
  AddOutputsToRepeatedSources(kernels);
  return kernels;
}

}  // namespace warpwatch
