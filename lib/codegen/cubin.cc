#include "lib/codegen/cubin.h"

#include <elf.h>

#include <array>
#include <optional>

#include "lib/blobs/digest.h"
#include "lib/codegen/arch.h"
#include "lib/codegen/bytes.h"
#include "lib/codegen/elf.h"
#include "lib/codegen/instruction_mix.h"
#include "lib/codegen/schedule.h"

namespace warpwatch {
namespace {

// The bit of a symbol's st_other that marks a kernel.
constexpr std::uint8_t kEntryPoint = 0x10;

// Attributes of the .nv.info sections, and (kArchSpecific) of .nv.compat.
enum Attribute : char {
  kMaxThreads = 0x05,
  kFrameSize = 0x11,
  // A function's frame plus the frames along its deepest chain of calls.
  kCumulativeStack = 0x12,
  kRegisterCount = 0x2f,
  kBarrierCount = 0x4c,
  kArchSpecific = 0x09
};

// The value of a kRegisterCount, kFrameSize or kCumulativeStack attribute.
struct SymbolValue {
  std::uint32_t symbol_index;
  std::uint32_t value;
};

// The sections of a kernel or of the module, by kind: ".text", ".nv.info", ".nv.constant0".
using Sections = std::map<std::string_view, ElfSection>;

// An attribute section is a list of records, each with a header of a format byte, an attribute byte
// and a 16-bit field. In the sized format, the field is the length of the value that follows. In
// the other formats, the field is the value.
std::vector<std::string_view> AttributeValues(Attribute attribute, std::string_view records) {
  constexpr char kSizedFormat = 4;
  constexpr std::size_t kHeaderBytes = 4;
  std::vector<std::string_view> values;
  while (records.size() >= kHeaderBytes) {
    const bool sized = records[0] == kSizedFormat;
    const std::string_view field = records.substr(2, 2);
    const std::size_t size = sized ? *ReadAt<std::uint16_t>(field, 0) : 0;
    if (records.size() - kHeaderBytes < size) break;
    if (records[1] == attribute)
      values.push_back(sized ? records.substr(kHeaderBytes, size) : field);
    records.remove_prefix(kHeaderBytes + size);
  }
  return values;
}

// CUDA 13, and CUDA 12 for Blackwell, write ELF ABI version 8. That version moved the SM number to
// the second byte of e_flags, and marks an "a" target in another bit or in .nv.compat.
// An "f" target shows only in the options of ptxas or nvlink, which .note.nv.tkinfo records.
Arch TargetArch(const Elf64_Ehdr& header, std::string_view compat_section,
                std::string_view toolkit_note) {
  const bool old_abi = header.e_ident[EI_ABIVERSION] < 8;
  const auto sm = static_cast<int>((old_abi ? header.e_flags : header.e_flags >> 8) & 0xff);
  const std::uint32_t arch_specific_flag = old_abi ? 0x800 : 0x8;
  const auto attribute = AttributeValues(kArchSpecific, compat_section);
  // The attribute's first byte is 1 for an "a" target.
  const bool arch_specific = (header.e_flags & arch_specific_flag) != 0 ||
                             (!attribute.empty() && attribute[0].starts_with('\1'));
  Arch arch{sm / 10, sm % 10};
  // cuBLAS has the flag in some cubins for sm_50 to sm_61, which have no "a" targets.
  if (arch_specific && arch.major >= 9) {
    arch.suffix = "a";
  } else if (toolkit_note.find(fmt::format("-arch sm_{}f", sm)) != std::string_view::npos) {
    arch.suffix = "f";
  }
  return arch;
}

// Fills in the figures that come from the kernel's own sections. `linked` is false for relocatable
// code, whose shared memory does not yet include what the driver reserves.
void ReadKernelSections(Sections& sections, const std::string& module_digest, const Arch& arch,
                        bool linked, v1::CompiledKernel& kernel) {
  const ElfSection& text = sections[".text"];
  v1::Resources& resources = *kernel.mutable_resources();
  kernel.set_arch(arch.Name());
  Hasher code;
  code.Add(module_digest);
  code.Add(text.bytes);
  resources.set_code_bytes(text.bytes.size());
  if (const auto schedule = EstimateSchedule(text.bytes, arch))
    *resources.mutable_schedule() = *schedule;
  resources.set_constant_bytes(0);
  for (const auto& [kind, section] : sections) {
    if (!kind.starts_with(".nv.constant")) continue;
    resources.set_constant_bytes(resources.constant_bytes() + section.bytes.size());
    if (kind != ".nv.constant0") code.Add(section.bytes);  // Bank 0 is filled at launch.
  }
  kernel.set_code_digest(code.Finish());
  const auto shared = static_cast<std::uint32_t>(sections[".nv.shared"].size);
  resources.set_shared_bytes(linked ? WithoutReservedSharedBytes(shared, kernel.arch()) : shared);
  // Old toolkits record the register count only in the top byte of the text section's sh_info.
  const std::uint32_t registers = text.info >> 24;
  if (!resources.has_registers() && registers != 0) resources.set_registers(registers);
  // Before ELF ABI version 8, the barrier count is in bits 20 to 24 of the text section's flags.
  resources.set_barriers((text.flags >> 20) & 0x1f);
  for (const std::string_view value : AttributeValues(kBarrierCount, sections[".nv.info"].bytes))
    resources.set_barriers(ReadAt<std::uint8_t>(value, 0).value_or(0));
  for (const std::string_view value : AttributeValues(kMaxThreads, sections[".nv.info"].bytes)) {
    if (const auto block = ReadAt<std::array<std::uint32_t, 3>>(value, 0)) {
      const auto [x, y, z] = *block;
      resources.set_launch_bound_threads(x * y * z);
    }
  }
}

using KernelsByName = std::map<std::string, v1::CompiledKernel>;

// Fills in the figures that the module's .nv.info section lists by symbol.
void ReadRegistersAndStack(std::string_view info_section, const std::vector<ElfSymbol>& symbols,
                           KernelsByName& kernels, CallGraph& graph) {
  // Recursion leaves the cumulative stack unknown.
  constexpr std::uint32_t kUnknownStack = 0xffffffff;
  for (const Attribute attribute : {kRegisterCount, kFrameSize, kCumulativeStack}) {
    for (const std::string_view bytes : AttributeValues(attribute, info_section)) {
      const auto record = ReadAt<SymbolValue>(bytes, 0);
      if (!record || record->symbol_index >= symbols.size() || record->value == kUnknownStack)
        continue;
      const std::string name(symbols[record->symbol_index].name);
      if (const auto function = graph.find(name); function != graph.end()) {
        if (attribute == kFrameSize) function->second.frame_bytes = record->value;
        if (attribute == kCumulativeStack) function->second.has_cumulative_stack = true;
      }
      if (!kernels.contains(name)) continue;
      v1::Resources& resources = *kernels.at(name).mutable_resources();
      if (attribute == kRegisterCount) {
        resources.set_registers(record->value);
      } else {
        resources.set_stack_bytes(std::max(resources.stack_bytes(), record->value));
      }
    }
  }
}

// An embedded function is named "$KERNEL$FUNCTION", and follows the kernel's own code.
void FindCallsOfEmbedded(const std::vector<ElfSymbol>& symbols,
                         std::map<std::string, std::string_view> code_by_function, const Arch& arch,
                         CallGraph& graph) {
  std::set<std::string> kernels;
  for (const ElfSymbol& symbol : symbols) {
    if (!symbol.name.starts_with('$')) continue;
    const auto code =
        code_by_function.find(std::string(symbol.name.substr(1, symbol.name.find('$', 1) - 1)));
    if (code == code_by_function.end()) continue;
    code->second = code->second.substr(0, symbol.value);
    kernels.insert(code->first);
  }
  for (const std::string& kernel : kernels)
    graph.at(kernel).may_call_embedded = MayCallWithinSection(code_by_function.at(kernel), arch);
}

}  // namespace

absl::StatusOr<KernelsByName> ReadCubin(std::string_view bytes) {
  CallGraph unused;
  return ReadCubin(bytes, unused);
}

absl::StatusOr<KernelsByName> ReadCubin(std::string_view bytes, CallGraph& graph) {
  ASSIGN_OR_RETURN(const Elf elf, Elf::Parse(bytes));
  const Elf64_Ehdr header = *ReadAt<Elf64_Ehdr>(bytes, 0);
  const std::vector<ElfSymbol> symbols = elf.Symbols();
  KernelsByName kernels;
  for (const ElfSymbol& symbol : symbols) {
    if (symbol.defined && (symbol.other & kEntryPoint) != 0)
      kernels[std::string(symbol.name)].set_mangled_name(ValidText(symbol.name));
  }

  // Any kernel may use the module's __constant__ data (bank 3) and its device functions, so these
  // are part of every kernel's digest.
  Hasher module_hasher;
  std::map<std::string, Sections> kernel_sections;
  Sections module_sections;
  std::map<std::string, std::string_view> code_by_function;
  std::string_view toolkit_note;
  for (const ElfSection& section : elf.sections()) {
    if (section.name == ".note.nv.tkinfo") toolkit_note = section.bytes;
    // A section's name is its kind, then its function: ".text.NAME", ".nv.constant2.NAME".
    const std::string_view prefix = section.name.starts_with(".nv.") ? ".nv." : ".";
    const std::size_t dot = section.name.find('.', prefix.size());
    const std::string_view kind = section.name.substr(0, dot);
    const std::string function(dot == std::string::npos ? "" : section.name.substr(dot + 1));
    if (function.empty()) module_sections[kind] = section;
    if (kind == ".text") code_by_function[function] = section.bytes;
    if (kernels.contains(function)) {
      kernel_sections[function][kind] = section;
    } else if (kind == ".text" || kind == ".nv.constant3") {
      module_hasher.Add(section.bytes);
    }
  }

  const std::string module_digest = module_hasher.Finish();
  const Arch arch = TargetArch(header, module_sections[".nv.compat"].bytes, toolkit_note);
  for (const auto& [name, code] : code_by_function) {
    graph[name] = {.arch = arch.Name(),
                   .instructions = DecodeInstructionMix(code, arch),
                   .module_digest = module_digest,
                   .is_kernel = kernels.contains(name)};
  }
  ReadCallees(elf, graph);
  FindCallsOfEmbedded(symbols, std::move(code_by_function), arch, graph);
  ReadRegistersAndStack(module_sections[".nv.info"].bytes, symbols, kernels, graph);
  const bool linked = header.e_type != ET_REL;
  for (auto& [name, kernel] : kernels) {
    ReadKernelSections(kernel_sections[name], module_digest, arch, linked, kernel);
    SumInstructions(graph, kernel);
  }
  return kernels;
}

}  // namespace warpwatch
