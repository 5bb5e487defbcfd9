#include "lib/report/table.h"

#include <array>

#include "lib/report/cells.h"
#include "tests/support/checks.h"
#include "tests/support/property.h"

namespace warpwatch {
namespace {

TEST(Table, FitsItsColumnsAndPassesNoControlCharacterWhateverItHolds) {
  ExpectAlways([](const std::vector<std::array<std::string, 3>>& rows) {
    Table table({"A", "B", ">C"});
    for (const auto& [a, b, note] : rows) {
      table.Add({ValidText(a), ValidText(b + a + b), "12"}, {ValidText(note + note)});
    }
    for (const std::string& line : Split(table.Render(), "\n")) {
      RC_ASSERT(Width(line) <= kColumns);
      RC_ASSERT(line.find('\x1b') == std::string::npos);
    }
  });
}

TEST(Table, AlignsByCharactersAndNotBytes) {
  Table table({"NAME", ">TIME"});
  table.Add({"é", "1 µs"});
  table.Add({"long name", "12 ms"});
  EXPECT_EQ(table.Render(), "NAME        TIME\né           1 µs\nlong name  12 ms\n");
}

TEST(Table, CellsThatLookAlikeOnlyWhenShortenedAreGivenInFull) {
  Table table({"NAME"});
  for (const char* middle : {"<1>", "<2>"})
    table.Add({std::string(70, 'a') + middle + std::string(70, 'b')});
  EXPECT_THAT(table.Render(), AllOf(HasSubstr("<1>"), HasSubstr("<2>")));
}

TEST(Cells, AChangeIsNeverShownAsExact) {
  EXPECT_EQ(ChangeCell(1.037, 1.0369, 1.0371), "+3.7% ±0.1");
  EXPECT_EQ(ChangeCell(0.9999, 0.99, 1.01), "+0.0% ±1.0");
  EXPECT_EQ(ChangeCell(7, 6.9, 7.1), "7.00× ±0.10");
}

}  // namespace
}  // namespace warpwatch
