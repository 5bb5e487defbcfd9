#include "worker/jit/kernel_finder.h"

#include <fmt/ranges.h>

#include "lib/blobs/digest.h"
#include "lib/codegen/cubin.h"
#include "lib/codegen/elf.h"
#include "lib/codegen/kernel_name.h"
#include "lib/codegen/ptx_module.h"
#include "worker/jit/triton_types.h"
#include "worker/tracer/trace_format.h"

namespace warpwatch {
namespace {

// Line numbers, comments and the version of PTX are left out.
std::string DigestOfInstructions(const PtxFunction& function) {
  Hasher hasher;
  for (const PtxInstruction& instruction : function.instructions) {
    hasher.Add(fmt::format("{} {} {};", instruction.opcode, fmt::join(instruction.written, ","),
                           fmt::join(instruction.read, ",")));
  }
  return hasher.Finish();
}

// A cubin with line information holds its PTX, with a NUL for each line break. Returns the path of
// a file with that PTX, or an empty one.
fs::path ExtractPtx(const fs::path& cubin) {
  const std::string bytes = ReadFile(cubin).value_or("");
  const absl::StatusOr<Elf> elf = Elf::Parse(bytes);
  if (!elf.ok()) return {};
  const auto section = std::ranges::find(elf->sections(), ".nv_debug_ptx_txt", &ElfSection::name);
  if (section == elf->sections().end()) return {};
  std::string ptx(section->bytes);
  std::ranges::replace(ptx, '\0', '\n');
  fs::path file = cubin.string() + ".ptx";
  return WriteFile(file, ptx).ok() ? file : fs::path();
}

}  // namespace

std::string WithoutTag(const std::string& traced_name) {
  return traced_name.substr(0, traced_name.rfind(kTagSeparator));
}

const v1::CompiledKernel* KernelFinder::KernelIn(const std::string& hash,
                                                 const std::string& symbol) {
  // The program could have written anything to its trace.
  if (!ParseNumber(hash)) return nullptr;
  const auto [entry, is_new] = cubins_.try_emplace(hash);
  Cubin& cubin = entry->second;
  if (is_new) {
    const std::string bytes = ReadFile(folder_ / hash).value_or("");
    if (const absl::StatusOr<Elf> elf = Elf::Parse(bytes); elf.ok()) {
      for (const ElfSymbol& each : elf->Symbols()) cubin.symbols.emplace(each.name);
    }
  }
  if (!cubin.symbols.contains(symbol)) return nullptr;
  if (!cubin.kernels)
    cubin.kernels = ReadCubin(ReadFile(folder_ / hash).value_or("")).value_or(Kernels());
  return cubin.kernels->contains(symbol) ? &cubin.kernels->at(symbol) : nullptr;
}

std::optional<LoadedModule> KernelFinder::FindCode(const std::string& traced_name,
                                                   const Trace& trace) {
  const std::string symbol = WithoutTag(traced_name);
  const std::string tag = symbol == traced_name ? "" : traced_name.substr(symbol.size() + 1);
  LoadedModule module;
  std::set<std::string> hashes = trace.modules;
  if (KernelIn(tag, symbol) != nullptr) {
    hashes = {tag};
  } else if (ParseNumber(tag) && !PtxDigestOf(folder_ / tag, symbol).empty()) {
    module.ptx = folder_ / tag;
    if (trace.assembled.contains(tag)) hashes = {trace.assembled.at(tag)};
  }
  for (const std::string& hash : hashes) {
    const v1::CompiledKernel* kernel = KernelIn(hash, symbol);
    if (kernel == nullptr) continue;
    if (module.cubin.empty()) *module.launched.add_kernels() = *kernel;
    if (kernel->code_digest() != module.launched.kernels(0).code_digest()) return std::nullopt;
    module.cubin = folder_ / hash;
  }
  if (module.cubin.empty()) return std::nullopt;
  return module;
}

void KernelFinder::FindOrigin(const std::vector<Compilation>& compilations, LoadedModule& module) {
  v1::CompiledKernel& kernel = *module.launched.mutable_kernels(0);
  const std::string symbol = kernel.mangled_name();
  const std::string loaded_ptx = module.ptx.empty() ? "" : PtxDigestOf(module.ptx, symbol);
  kernel.set_origin(v1::CODE_ORIGIN_ELSEWHERE);
  // The files that have the kernel, by its digest in them.
  std::map<std::string, fs::path> candidates;
  for (const Compilation& compilation : compilations) {
    const auto compiled = compilation.kernels.find(symbol);
    const bool made_code = compiled != compilation.kernels.end();
    const bool made_this_code = made_code && compiled->second.code_digest() == kernel.code_digest();
    if (made_this_code) {
      kernel = compiled->second;
      kernel.clear_source();
      module.call = compilation.call;
      candidates.clear();
    }
    for (const fs::path& file : compilation.ptx) {
      const std::string digest = PtxDigestOf(file, symbol);
      // The driver or a linker may have finished what the compiler began.
      const bool began_it =
          loaded_ptx.empty() ? !made_code || compilation.is_relocatable : digest == loaded_ptx;
      if (digest.empty() || !(made_this_code || began_it)) continue;
      candidates[digest] = file;
      kernel.set_origin(compilation.origin);
    }
    if (!made_this_code) continue;
    kernel.set_origin(compilation.origin);
    break;
  }
  if (module.ptx.empty() && candidates.size() == 1) module.ptx = candidates.begin()->second;
}

std::string KernelFinder::PtxDigestOf(const fs::path& file, const std::string& symbol) {
  const auto [entry, is_new] = ptx_digests_.try_emplace(file);
  if (is_new) {
    const std::string text = ReadFile(file).value_or("");
    for (const auto& [name, function] : ParsePtx(text).functions) {
      if (function.is_kernel) entry->second[std::string(name)] = DigestOfInstructions(function);
    }
  }
  return entry->second.contains(symbol) ? entry->second.at(symbol) : "";
}

LoadedModule KernelFinder::WithoutCode(const std::string& traced_name, const Trace& trace,
                                       const std::vector<Compilation>& compilations) {
  std::set<v1::CodeOrigin> origins;
  for (const std::string& tagged : trace.first_launches) {
    if (tagged != traced_name && WithoutTag(tagged) == traced_name)
      origins.insert(Find(tagged, trace, compilations).launched.kernels(0).origin());
  }
  LoadedModule module;
  v1::CompiledKernel& kernel = *module.launched.add_kernels();
  kernel.set_mangled_name(WithoutTag(traced_name));
  if (origins.size() == 1) kernel.set_origin(*origins.begin());
  return module;
}

LoadedModule KernelFinder::Find(const std::string& traced_name, const Trace& trace,
                                const std::vector<Compilation>& compilations) {
  std::optional<LoadedModule> module = FindCode(traced_name, trace);
  if (!module) return WithoutCode(traced_name, trace, compilations);
  FindOrigin(compilations, *module);
  v1::CompiledKernel& kernel = *module->launched.mutable_kernels(0);
  if (module->ptx.empty()) module->call.Clear();
  if (module->ptx.empty() && traced_name != kernel.mangled_name())
    module->ptx = ExtractPtx(module->cubin);
  if (!module->ptx.empty()) kernel.set_ptx_digest(PtxDigestOf(module->ptx, kernel.mangled_name()));
  if (kernel.origin() == v1::CODE_ORIGIN_TRITON) AddTritonsTypes(kernel);
  return *module;
}

// Triton's cache has a folder for each specialisation, with its code at every stage.
void KernelFinder::AddTritonsTypes(v1::CompiledKernel& kernel) {
  const std::string& symbol = kernel.mangled_name();
  for (const fs::path& folder : ListFolder(triton_cache_)) {
    const fs::path ptx = folder / (symbol + ".ptx");
    if (!IsFile(ptx) || PtxDigestOf(ptx, symbol) != kernel.ptx_digest()) continue;
    const Strings types = TritonElementTypes(ReadFile(folder / (symbol + ".ttir")).value_or(""));
    kernel.mutable_element_types()->Assign(types.begin(), types.end());
    return;
  }
}

std::optional<LoadedModule> KernelFinder::FindSpare(const v1::CompiledKernel& other,
                                                    const std::vector<Compilation>& compilations) {
  const std::string symbol = SymbolOf(other.mangled_name());
  for (const Compilation& compilation : compilations) {
    if (compilation.ptx.size() != 1 || !compilation.kernels.contains(symbol) ||
        PtxDigestOf(compilation.ptx[0], symbol) != other.ptx_digest())
      continue;
    LoadedModule module{.cubin = compilation.ptx[0], .ptx = compilation.ptx[0], .is_spare = true};
    if (!IsFile(module.cubin.replace_extension(".cubin"))) continue;
    v1::CompiledKernel& kernel = *module.launched.add_kernels() = compilation.kernels.at(symbol);
    kernel.set_mangled_name(other.mangled_name());
    kernel.set_origin(compilation.origin);
    return module;
  }
  return std::nullopt;
}

}  // namespace warpwatch
