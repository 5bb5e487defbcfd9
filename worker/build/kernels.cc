#include "worker/build/kernels.h"

#include <elf.h>

#include <map>
#include <utility>

#include "lib/codegen/bytes.h"
#include "lib/codegen/compiler_log.h"
#include "lib/codegen/cubin.h"
#include "worker/build/call_graph.h"
#include "worker/build/stages.h"

namespace warpwatch {
namespace {

struct CallCubin {
  std::string file_name;
  // By mangled name.
  std::map<std::string, v1::CompiledKernel> kernels;
  CallGraph call_graph;
  // Whether it was compiled separately, and has yet to be linked.
  bool relocatable = false;
};

absl::StatusOr<std::vector<CallCubin>> ReadCubins(const RecordedCall& call) {
  std::vector<CallCubin> cubins;
  for (const fs::path& file : call.DeviceCodeFiles()) {
    if (file.extension() != ".cubin") continue;
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
    auto kernels = ReadCubin(bytes);
    if (!kernels.ok()) continue;
    cubins.push_back({file.filename(), *std::move(kernels), ReadCallGraph(bytes),
                      ReadAt<Elf64_Ehdr>(bytes, 0).value_or(Elf64_Ehdr()).e_type == ET_REL});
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

class KernelReader {
 public:
  explicit KernelReader(std::string arch) : arch_(std::move(arch)) {}

  absl::Status Read(const RecordedCall& call) {
    ASSIGN_OR_RETURN(std::vector<CallCubin> cubins, ReadCubins(call));
    ASSIGN_OR_RETURN(const std::string log, ReadFile(call.folder / "log"));
    frames_.AddLog(log);
    const double cpu_share = CpuShareOf(call.folder);
    for (const v1::CompiledKernel& logged : ReadCompilerLog(log, arch_)) {
      // A report without spills comes from nvlink and not from ptxas.
      const bool linked = call.sources.empty() || !logged.resources().has_spill_store_bytes();
      auto [kernel, cubin] =
          TakeKernel(logged.mangled_name(), linked ? Strings() : call.sources, cubins);
      const std::uint32_t shared_bytes = kernel.resources().shared_bytes();
      kernel.MergeFrom(logged);
      kernel.set_arch(arch_);
      v1::Resources& resources = *kernel.mutable_resources();
      if (resources.has_compile_seconds())
        resources.set_compile_seconds(resources.compile_seconds() * cpu_share);
      // nvlink's own figure includes the system's reserve on some archs only.
      if (linked && cubin != nullptr) resources.set_shared_bytes(shared_bytes);
      const BuiltKernel built{std::move(kernel), call.output, !call.device_extension.empty()};
      if (linked) {
        AddLinked(built, cubin);
      } else {
        AddCompiled(built, cubin);
      }
    }
    return absl::OkStatus();
  }

  // A source that is compiled twice, as with different macros, gives kernels of the same name and
  // source. Their outputs tell them apart.
  std::vector<BuiltKernel> Finish() && {
    std::map<std::pair<std::string, std::string>, int> uses;
    for (const BuiltKernel& kernel : kernels_)
      ++uses[{kernel.compiled.mangled_name(), kernel.compiled.source()}];
    for (BuiltKernel& kernel : kernels_) {
      v1::CompiledKernel& compiled = kernel.compiled;
      if (uses[{compiled.mangled_name(), compiled.source()}] > 1 && !kernel.output.empty())
        compiled.set_source(fmt::format("{} in {}", compiled.source(), kernel.output));
    }
    return std::move(kernels_);
  }

 private:
  // In relocatable code, the order of the log does not show which kernel calls a function.
  void AddCompiled(const BuiltKernel& built, const CallCubin* cubin) {
    kernels_.push_back(built);
    if (cubin != nullptr && cubin->relocatable)
      frames_.SetCallees(cubin->call_graph, kernels_.back().compiled);
  }

  // With separate compilation, only the linker knows what a kernel and its callees use together.
  void AddLinked(const BuiltKernel& linked, const CallCubin* cubin) {
    // With link-time optimisation, the link runs ptxas, whose report includes the callees.
    const bool was_recompiled = linked.compiled.resources().has_spill_store_bytes();
    bool known = false;
    for (BuiltKernel& kernel : kernels_) {
      if (kernel.compiled.mangled_name() != linked.compiled.mangled_name()) continue;
      if (was_recompiled) kernel.compiled.clear_callees();
      kernel.compiled.MergeFrom(linked.compiled);
      if (!was_recompiled && cubin != nullptr)
        frames_.SetCallees(cubin->call_graph, kernel.compiled);
      kernel.in_module |= linked.in_module;
      known = true;
    }
    if (!known) kernels_.push_back(linked);
  }

  const std::string arch_;
  FunctionFrames frames_;
  std::vector<BuiltKernel> kernels_;
};

}  // namespace

absl::StatusOr<std::vector<BuiltKernel>> ReadKernels(const RecordedCalls& calls,
                                                     const std::string& arch) {
  KernelReader reader(arch);
  for (const RecordedCall& call : calls) RETURN_IF_ERROR(reader.Read(call));
  return std::move(reader).Finish();
}

}  // namespace warpwatch
