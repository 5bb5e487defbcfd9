// Measures a cubin in memory.
#pragma once

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace warpwatch {

// The driver takes a cubin without its size, which only its ELF headers give. Returns 0 for any
// other kind of image.
inline std::size_t SizeOfCubin(const void* image) {
  const auto* bytes = static_cast<const char*>(image);
  if (std::strncmp(bytes, ELFMAG, SELFMAG) != 0) return 0;
  Elf64_Ehdr header;
  std::memcpy(&header, bytes, sizeof header);
  // NVIDIA's tools write both tables of headers after the sections.
  return std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                  header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
}

}  // namespace warpwatch
