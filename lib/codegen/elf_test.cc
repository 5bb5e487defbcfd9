#include "lib/codegen/elf.h"

#include "lib/files/locations.h"
#include "tests/support/checks.h"
#include "tests/support/property.h"

namespace warpwatch {
namespace {

TEST(Elf, TellsWhatAProgramNeeds) {
  const std::string bytes = Must(ReadFile(HelperPath("warpwatch-reaper")));
  const Elf elf = Must(Elf::Parse(bytes));
  EXPECT_THAT(elf.NeededLibraries(), Contains("libc.so.6"));
  EXPECT_THAT(elf.NeededGlibc(), testing::StartsWith("2.3"));
}

TEST(Elf, ADamagedFileNeverGivesAViewOutsideItself) {
  const std::string whole = Must(ReadFile(HelperPath("warpwatch-reaper")));
  ExpectAlways([&](const std::vector<std::pair<std::uint16_t, char>>& changes) {
    std::string bytes = whole;
    // The section headers are at the end.
    for (const auto& [place, byte] : changes) bytes[bytes.size() - 1 - place % 2048] = byte;
    const auto elf = Elf::Parse(bytes);
    if (!elf.ok()) return;
    const auto inside = [&](std::string_view view) {
      return view.empty() || (view.data() >= bytes.data() && &view.back() <= &bytes.back());
    };
    for (const ElfSection& section : elf->sections()) RC_ASSERT(inside(section.bytes));
    for (const ElfSymbol& symbol : elf->Symbols()) RC_ASSERT(inside(symbol.name));
  });
}

}  // namespace
}  // namespace warpwatch
