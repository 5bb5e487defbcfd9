#include "lib/codegen/compiled_file.h"

#include <elf.h>
#include <re2/re2.h>

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "lib/codegen/bytes.h"
#include "lib/codegen/callees.h"
#include "lib/codegen/compiler_log.h"
#include "lib/codegen/cubin.h"
#include "lib/codegen/fatbin.h"
#include "lib/codegen/kernel_name.h"
#include "lib/codegen/warnings.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

using Kernels = std::vector<v1::CompiledKernel>;

// With separate compilation a kernel is reported twice, by ptxas and by the linker. The linker's
// figures take precedence, because only they include the kernel's callees.
Kernels MergeLinkedKernels(Kernels compiled, Kernels linked) {
  if (linked.empty()) return compiled;
  std::multimap<std::string, std::size_t> indexes;
  for (std::size_t i = 0; i < compiled.size(); ++i) indexes.emplace(compiled[i].mangled_name(), i);
  for (v1::CompiledKernel& kernel : linked) {
    bool known = false;
    for (auto [match, end] = indexes.equal_range(kernel.mangled_name()); match != end; ++match) {
      v1::CompiledKernel& earlier = compiled[match->second];
      if (!IsSameTarget(earlier, kernel)) continue;
      earlier.MergeFrom(kernel);
      if (kernel.arch().empty()) {
        earlier.mutable_resources()->set_shared_bytes(StaticSharedBytes(
            kernel.resources().shared_bytes(), Reporter::kLinker, earlier.arch()));
      }
      known = true;
    }
    if (!known) compiled.push_back(std::move(kernel));
  }
  return compiled;
}

void ListDeviceFunctions(const CallGraph& graph, FileFacts& facts) {
  for (const auto& [name, function] : graph) {
    if (!function.is_kernel) {
      DeviceFunction& listed = facts.functions[ReadableName(WithoutCloneSuffix(name))];
      listed.frames[function.arch].emplace_back().set_stack_bytes(function.frame_bytes);
    } else if (function.has_cumulative_stack && !function.callees.empty()) {
      for (const std::string& callee : ReachableFrom(name, graph)) {
        facts.functions[ReadableName(WithoutCloneSuffix(callee))].archs_with_caller.insert(
            function.arch);
      }
    }
  }
}

absl::StatusOr<Kernels> KernelsInBinary(std::string_view bytes, FileFacts& facts) {
  Kernels compiled, linked;
  bool has_ptx = false;
  bool has_cubin = false;
  RETURN_IF_ERROR(VisitImages(bytes, [&](ImageKind kind, std::string_view image) {
    if (kind == ImageKind::kPtx) {
      has_ptx = true;
      static const LazyRE2 kEntry = {R"(\.entry\s+([\w$]+))"};
      re2::StringPiece rest(image.data(), image.size());
      for (std::string name; RE2::FindAndConsume(&rest, *kEntry, &name);)
        facts.has_machine_code.try_emplace(name, false);
      return absl::OkStatus();
    }
    has_cubin = true;
    CallGraph graph;
    ASSIGN_OR_RETURN(auto kernels, ReadCubin(image, graph));
    ListDeviceFunctions(graph, facts);
    const bool is_linked = ReadAt<Elf64_Ehdr>(image, 0)->e_type != ET_REL;
    Kernels& destination = is_linked ? linked : compiled;
    for (auto& [name, kernel] : kernels) {
      facts.has_machine_code[kernel.mangled_name()] = true;
      destination.push_back(std::move(kernel));
    }
    return absl::OkStatus();
  }));
  facts.has_relocatable_code |= !compiled.empty() && linked.empty();
  if (!compiled.empty() || !linked.empty())
    return MergeLinkedKernels(std::move(compiled), std::move(linked));
  if (has_cubin)
    return BadInput("its GPU code has no kernels; a template must be instantiated to count");
  if (has_ptx)
    return BadInput(
        "it holds PTX and no machine code; build it with -arch=sm_NN, and not compute_NN");
  return BadInput(
      "it holds no GPU machine code; that may be in a shared library, or be left to link-time "
      "optimisation");
}

bool IsCompressedArchive(std::string_view bytes) {
  constexpr std::string_view kGzipMagic = "\x1f\x8b";
  constexpr std::string_view kZipMagic = "PK\x03\x04";
  constexpr std::string_view kXzMagic = "\xfd\x37zXZ";
  return bytes.starts_with(kGzipMagic) || bytes.starts_with(kZipMagic) ||
         bytes.starts_with(kXzMagic);
}

absl::Status WhyLogHasNoKernels(std::string_view log, const std::string& build_error) {
  const auto has = [&](std::string_view words) {
    return log.find(words) != std::string_view::npos;
  };
  if (Trim(log).empty())
    return BadInput("it is empty; ptxas writes to standard error, so save a log with 2>&1");
  if (IsCompressedArchive(log)) return BadInput("it is compressed; unpack it first");
  if (!build_error.empty()) return BadInput("its build failed with: {}", build_error);
  if (has(".entry ") && has(".target "))
    return BadInput(
        "it is PTX, which has no registers yet; compare the cubins that ptxas makes of it");
  if (has("entry function"))
    return BadInput("it is cut short before any kernel's \"Used N registers\"");
  if (has("Resource usage:")) return BadInput("cuobjdump lists no kernel in it");
  if (has("bytes gmem"))
    return BadInput("ptxas reports no kernel in it; a template must be instantiated to count");
  return BadInput("it has no report from ptxas; build with -Xptxas -v, and save the log with 2>&1");
}

void ListDeviceFunctions(const LogReports& reports, FileFacts& facts) {
  for (const FrameReport& report : reports.frames) {
    if (report.is_kernel || report.name.empty() || report.name == reports.unfinished_kernel)
      continue;
    facts.functions[ReadableName(report.name)].frames[report.arch].push_back(report.frame);
  }
  for (const KernelReport& report : reports.kernels) {
    for (const v1::CalledFunction& callee : report.kernel.callees()) {
      facts.functions[ReadableName(callee.mangled_name())].archs_with_caller.insert(
          report.kernel.arch());
    }
  }
}

absl::StatusOr<Kernels> KernelsInLog(std::string_view log, FileFacts& facts) {
  LogReports reports = ReadKernelReports(log);
  facts.build_error = reports.build_error;
  facts.process_failure = reports.process_failure;
  facts.unfinished_kernel = reports.unfinished_kernel;
  if (reports.kernels.empty()) return WhyLogHasNoKernels(log, facts.build_error);
  ListDeviceFunctions(reports, facts);
  const bool has_names = std::ranges::any_of(reports.kernels, [](const KernelReport& report) {
    return !report.kernel.mangled_name().empty();
  });
  Kernels compiled, linked;
  for (KernelReport& report : reports.kernels) {
    if (report.kernel.mangled_name().empty()) {
      // Among named kernels, nothing says which kernel of another file this one is.
      if (has_names) {
        ++facts.nameless_kernels;
        continue;
      }
      report.kernel.set_mangled_name(kUnnamedKernel);
    }
    facts.reporters.insert(report.reporter);
    const bool is_linked =
        report.reporter == Reporter::kLinker || report.reporter == Reporter::kCuobjdump;
    Kernels& destination = is_linked ? linked : compiled;
    destination.push_back(std::move(report.kernel));
  }
  return MergeLinkedKernels(std::move(compiled), std::move(linked));
}

// Tells kernels of the same name apart by numbering them. Their source files are unknown, and a
// parallel build has no fixed order, so they are numbered in order of resource usage. That pairs
// similar kernels when two files are compared. Unnamed kernels keep the order of the paste.
void NumberKernelsOfSameName(v1::BuildResult& build) {
  std::unordered_map<std::string, std::vector<v1::CompiledKernel*>> by_mangled, by_name;
  for (v1::CompiledKernel& kernel : *build.mutable_kernels())
    by_mangled[kernel.mangled_name()].push_back(&kernel);
  for (const auto& [mangled, kernels] : by_mangled)
    std::ranges::copy(kernels, std::back_inserter(by_name[ReadableName(mangled)]));
  const auto usage_of = [](const v1::CompiledKernel* kernel) {
    const v1::Resources& usage = kernel->resources();
    return std::tuple(usage.shared_bytes(), usage.stack_bytes(), usage.registers(),
                      usage.code_bytes());
  };
  for (auto& [name, kernels] : by_name) {
    if (name != kUnnamedKernel) std::ranges::stable_sort(kernels, {}, usage_of);
    for (std::size_t i = 0; i < kernels.size(); ++i)
      kernels[i]->set_source(fmt::format("#{}", i + 1));
  }
}

}  // namespace

absl::StatusOr<KernelsByArch> ReadCompiledFile(std::string_view bytes) {
  FileFacts unused;
  return ReadCompiledFile(bytes, unused);
}

absl::StatusOr<KernelsByArch> ReadCompiledFile(std::string_view bytes, FileFacts& facts) {
  ASSIGN_OR_RETURN(Kernels kernels, IsBinaryFile(bytes) ? KernelsInBinary(bytes, facts)
                                                        : KernelsInLog(bytes, facts));
  KernelsByArch builds;
  for (v1::CompiledKernel& kernel : kernels) {
    v1::BuildResult& build = builds[kernel.arch()];
    *build.add_kernels() = std::move(kernel);
  }
  for (auto& [arch, build] : builds) NumberKernelsOfSameName(build);
  // Only a log of ptxas can be that of a whole build.
  if (facts.reporters.contains(Reporter::kPtxas)) {
    v1::Warnings warnings;
    AddWarnings(bytes, warnings);
    for (auto& [arch, build] : builds) *build.mutable_warnings() = warnings;
  }
  return builds;
}

void MergeKernels(KernelsByArch more, KernelsByArch& builds) {
  for (auto& [arch, build] : more) {
    v1::BuildResult& merged = builds[arch];
    for (v1::CompiledKernel& kernel : *build.mutable_kernels())
      *merged.add_kernels() = std::move(kernel);
    NumberKernelsOfSameName(merged);
  }
}

}  // namespace warpwatch
