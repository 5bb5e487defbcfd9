#include "lib/report/cells.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

std::string Spills(const std::string& row) {
  return CountCell(Figure(Proto<v1::KernelComparison>(row), ResourceField::kSpillStoreBytes));
}

TEST(Cells, AFigureThatOneSideLacksIsNotShownAsUnchanged) {
  EXPECT_EQ(Spills("base { spill_store_bytes: 8 } candidate { spill_store_bytes: 8 }"), "8");
  EXPECT_EQ(Spills("base { spill_store_bytes: 8 } candidate { registers: 32 }"), "8 → ?");
  EXPECT_EQ(Spills("base { registers: 32 } candidate { spill_store_bytes: 0 }"), "? → 0");
  EXPECT_EQ(Spills("base { registers: 32 } candidate { registers: 32 }"), "");
  EXPECT_EQ(Spills("candidate { spill_store_bytes: 8 }"), "8");
}

}  // namespace

}  // namespace warpwatch
