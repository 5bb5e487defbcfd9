#include "lib/codegen/elf.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "lib/codegen/bytes.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

std::string_view StringAt(std::string_view table, std::uint64_t offset) {
  if (offset >= table.size()) return {};
  table.remove_prefix(offset);
  return table.substr(0, table.find('\0'));
}

}  // namespace

absl::StatusOr<Elf> Elf::Parse(std::string_view bytes) {
  const auto header = ReadAt<Elf64_Ehdr>(bytes, 0);
  if (!header || !bytes.starts_with(ELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64 ||
      header->e_ident[EI_DATA] != ELFDATA2LSB) {
    return BadInput("not a 64-bit ELF file");
  }
  const auto cut_short = [] { return BadInput("the ELF file is cut short or damaged"); };
  const auto first = ReadAt<Elf64_Shdr>(bytes, header->e_shoff);
  if (!first) return cut_short();
  // With more than 65,279 sections, these two fields move into the first section's header.
  const std::uint64_t count = header->e_shnum != 0 ? header->e_shnum : first->sh_size;
  const std::uint64_t names_index =
      header->e_shstrndx != SHN_XINDEX ? header->e_shstrndx : first->sh_link;
  if (count > (bytes.size() - header->e_shoff) / sizeof(Elf64_Shdr) || names_index >= count) {
    return cut_short();
  }
  const auto headers =
      ReadAll<Elf64_Shdr>(bytes.substr(header->e_shoff, count * sizeof(Elf64_Shdr)));
  Elf elf;
  for (const Elf64_Shdr& section : headers) {
    const bool inside =
        section.sh_offset <= bytes.size() && section.sh_size <= bytes.size() - section.sh_offset;
    // Only PROGBITS must lie inside the file. Like NOBITS, NVIDIA's section types for shared and
    // global memory have a size but no contents.
    if (!inside && section.sh_type == SHT_PROGBITS) return cut_short();
    const bool stored = inside && section.sh_type != SHT_NOBITS;
    elf.sections_.push_back(
        {.type = section.sh_type,
         .link = section.sh_link,
         .bytes = stored ? bytes.substr(section.sh_offset, section.sh_size) : "",
         .size = section.sh_size,
         .info = section.sh_info,
         .flags = section.sh_flags});
  }
  for (std::size_t i = 0; i < count; ++i) {
    elf.sections_[i].name = StringAt(elf.sections_[names_index].bytes, headers[i].sh_name);
  }
  return elf;
}

std::string_view Elf::LinkedString(const ElfSection& section, std::uint64_t offset) const {
  return section.link < sections_.size() ? StringAt(sections_[section.link].bytes, offset) : "";
}

std::vector<ElfSymbol> Elf::Symbols() const {
  std::vector<ElfSymbol> symbols;
  for (const ElfSection& section : sections_) {
    if (section.type != SHT_SYMTAB) continue;
    for (const Elf64_Sym& symbol : ReadAll<Elf64_Sym>(section.bytes)) {
      symbols.push_back({LinkedString(section, symbol.st_name), symbol.st_shndx != SHN_UNDEF,
                         symbol.st_other, symbol.st_value});
    }
  }
  return symbols;
}

Strings Elf::NeededLibraries() const {
  Strings libraries;
  for (const ElfSection& section : sections_) {
    if (section.type != SHT_DYNAMIC) continue;
    for (const Elf64_Dyn& entry : ReadAll<Elf64_Dyn>(section.bytes)) {
      if (entry.d_tag == DT_NEEDED) libraries.emplace_back(LinkedString(section, entry.d_un.d_val));
    }
  }
  return libraries;
}

std::string Elf::NeededGlibc() const {
  constexpr std::string_view kPrefix = "GLIBC_";
  std::string_view newest;
  for (const ElfSection& section : sections_) {
    if (section.type != SHT_GNU_verneed) continue;
    std::uint64_t at = 0;
    while (const auto need = ReadAt<Elf64_Verneed>(section.bytes, at)) {
      std::uint64_t aux = at + need->vn_aux;
      while (const auto version = ReadAt<Elf64_Vernaux>(section.bytes, aux)) {
        const std::string_view name = LinkedString(section, version->vna_name);
        if (name.starts_with(kPrefix))
          newest = std::max(newest, name.substr(kPrefix.size()), OlderVersion());
        if (version->vna_next == 0) break;
        aux += version->vna_next;
      }
      if (need->vn_next == 0) break;
      at += need->vn_next;
    }
  }
  return ShortVersion(newest);
}

}  // namespace warpwatch
