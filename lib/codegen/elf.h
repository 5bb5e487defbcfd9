// A reader for 64-bit little-endian ELF files: cubins, objects, libraries and programs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lib/text/text.h"

namespace warpwatch {

struct ElfSection {
  std::string_view name;
  std::uint32_t type = 0;
  std::uint32_t link = 0;
  // Empty for a section that has no contents in the file.
  std::string_view bytes;
  std::uint64_t size = 0;
  std::uint32_t info = 0;
  std::uint64_t flags = 0;
};

struct ElfSymbol {
  std::string_view name;
  bool defined = false;
  // The st_other field.
  std::uint8_t other = 0;
  // In a cubin, the symbol's offset in its section.
  std::uint64_t value = 0;
};

// Holds views into the caller's bytes, which must outlive it. Every offset in the file is checked
// before it is used.
class Elf {
 public:
  static absl::StatusOr<Elf> Parse(std::string_view bytes);

  const std::vector<ElfSection>& sections() const { return sections_; }
  std::vector<ElfSymbol> Symbols() const;

  // The file's DT_NEEDED entries.
  Strings NeededLibraries() const;

  // The newest glibc version whose symbols the file uses, such as "2.34"; empty if there is none.
  std::string NeededGlibc() const;

 private:
  std::string_view LinkedString(const ElfSection& section, std::uint64_t offset) const;
  std::vector<ElfSection> sections_;
};

}  // namespace warpwatch
