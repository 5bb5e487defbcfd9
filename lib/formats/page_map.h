// The array in which a tracking kernel marks the pages that it touches. The tracer includes this
// file, so it depends on nothing else.
#pragma once

#include <cstdint>

namespace warpwatch {

inline constexpr char kPageMapName[] = "warpwatch_page_map";
inline constexpr int kPageBits = 12;
inline constexpr std::uint64_t kPageBytes = std::uint64_t{1} << kPageBits;
// Pages that lie this many pages apart share an entry, so a page may be marked needlessly.
inline constexpr std::uint64_t kPageMapEntries = 1 << 24;
// An entry has a byte for each kind of access, which is not 0 if there was one.
enum class PageAccess { kRead, kWrite };
inline constexpr std::uint64_t kPageMapBytes = 2 * kPageMapEntries;

inline std::uint64_t PageMapOffset(std::uint64_t address, PageAccess access) {
  return 2 * ((address >> kPageBits) % kPageMapEntries) + static_cast<std::uint64_t>(access);
}

}  // namespace warpwatch
