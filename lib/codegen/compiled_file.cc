#include "lib/codegen/compiled_file.h"

#include <elf.h>

#include <algorithm>
#include <unordered_map>

#include "lib/codegen/arch.h"
#include "lib/codegen/bytes.h"
#include "lib/codegen/compiler_log.h"
#include "lib/codegen/cubin.h"
#include "lib/codegen/fatbin.h"
#include "lib/codegen/kernel_name.h"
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
      if (!kernel.arch().empty() && kernel.arch() != earlier.arch()) continue;
      // nvlink names the arch only if there are several.
      if (kernel.arch().empty())
        kernel.mutable_resources()->set_shared_bytes(
            WithoutReservedSharedBytes(kernel.resources().shared_bytes(), earlier.arch()));
      earlier.MergeFrom(kernel);
      known = true;
    }
    if (!known) compiled.push_back(std::move(kernel));
  }
  return compiled;
}

absl::StatusOr<Kernels> KernelsInBinary(std::string_view bytes) {
  Kernels compiled, linked;
  bool has_ptx = false;
  bool has_cubin = false;
  RETURN_IF_ERROR(VisitImages(bytes, [&](ImageKind kind, std::string_view image) {
    if (kind == ImageKind::kPtx) {
      has_ptx = true;
      return absl::OkStatus();
    }
    has_cubin = true;
    ASSIGN_OR_RETURN(auto kernels, ReadCubin(image));
    const bool is_linked = ReadAt<Elf64_Ehdr>(image, 0)->e_type != ET_REL;
    Kernels& destination = is_linked ? linked : compiled;
    for (auto& [name, kernel] : kernels) destination.push_back(std::move(kernel));
    return absl::OkStatus();
  }));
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

absl::StatusOr<Kernels> KernelsInLog(std::string_view log) {
  Kernels compiled, linked;
  for (v1::CompiledKernel& kernel : ReadCompilerLog(log)) {
    // Unlike ptxas, nvlink and cuobjdump report a stack size without spills.
    const bool is_linked =
        kernel.resources().has_stack_bytes() && !kernel.resources().has_spill_store_bytes();
    Kernels& destination = is_linked ? linked : compiled;
    destination.push_back(std::move(kernel));
  }
  if (!compiled.empty() || !linked.empty())
    return MergeLinkedKernels(std::move(compiled), std::move(linked));
  const auto has = [&](std::string_view words) {
    return log.find(words) != std::string_view::npos;
  };
  if (Trim(log).empty())
    return BadInput("it is empty; ptxas writes to standard error, so save a log with 2>&1");
  if (IsCompressedArchive(log)) return BadInput("it is compressed; unpack it first");
  if (has(".entry ") && has(".target "))
    return BadInput(
        "it is PTX, which has no registers yet; compare the cubins that ptxas makes of it");
  if (has("entry function"))
    return BadInput("it is cut short before any kernel's \"Used N registers\"");
  if (has("bytes gmem"))
    return BadInput("ptxas reports no kernel in it; a template must be instantiated to count");
  return BadInput("it has no report from ptxas; build with -Xptxas -v, and save the log with 2>&1");
}

// Tells kernels of the same name apart by numbering them. Their source files are unknown, and a
// parallel build has no fixed order, so they are numbered in order of resource usage. That pairs
// similar kernels when two files are compared.
void NumberKernelsOfSameName(v1::BuildResult& build) {
  std::unordered_map<std::string, std::vector<v1::CompiledKernel*>> by_mangled, by_name;
  for (v1::CompiledKernel& kernel : *build.mutable_kernels())
    by_mangled[kernel.mangled_name()].push_back(&kernel);
  for (const auto& [mangled, kernels] : by_mangled)
    std::ranges::copy(kernels, std::back_inserter(by_name[ReadableName(mangled)]));
  for (auto& [name, kernels] : by_name) {
    std::ranges::stable_sort(kernels, {}, [](const v1::CompiledKernel* kernel) {
      const v1::Resources& usage = kernel->resources();
      return std::tuple(usage.shared_bytes(), usage.stack_bytes(), usage.registers(),
                        usage.code_bytes());
    });
    for (std::size_t i = 0; i < kernels.size(); ++i)
      kernels[i]->set_source(fmt::format("#{}", i + 1));
  }
}

}  // namespace

absl::StatusOr<KernelsByArch> ReadCompiledFile(std::string_view bytes) {
  ASSIGN_OR_RETURN(Kernels kernels,
                   IsBinaryFile(bytes) ? KernelsInBinary(bytes) : KernelsInLog(bytes));
  KernelsByArch builds;
  for (v1::CompiledKernel& kernel : kernels) {
    v1::BuildResult& build = builds[kernel.arch()];
    *build.add_kernels() = std::move(kernel);
  }
  for (auto& [arch, build] : builds) NumberKernelsOfSameName(build);
  return builds;
}

}  // namespace warpwatch
