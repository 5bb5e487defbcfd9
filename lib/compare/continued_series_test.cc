#include "lib/compare/continued_series.h"

#include "lib/compare/stored.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

// Each kernel has a digit for each entry: its stack frame in hundreds of bytes, or "-" for no
// result.
ResultTable TableOfStacks(const std::vector<std::pair<std::string, std::string>>& kernels) {
  ResultTable table;
  table.entries.resize(kernels[0].second.size());
  for (const auto& [name, digits] : kernels) {
    SeriesColumn& column = table.columns.emplace_back();
    column.series.set_name(name);
    column.series.set_method(MethodOf(SeriesKind::kKernel));
    for (const char digit : digits) {
      StoredFigures& cell = column.cells.emplace_back();
      if (digit != '-') cell.stack_bytes = 100 * static_cast<float>(digit - '0');
    }
  }
  JoinContinuedSeries(table);
  return table;
}

TEST(ContinuedSeries, AKernelIsFollowedThroughEachSignatureAndPastABrokenNight) {
  const ResultTable table =
      TableOfStacks({{"k(int)", "11---1"}, {"k(long)", "---2--"}, {"k(char)", "----3-"}});
  ASSERT_EQ(table.columns.size(), 1U);
  const SeriesColumn& column = table.columns[0];
  EXPECT_EQ(column.series.name(), "k(int)");
  EXPECT_EQ(column.SeriesAt(3).name(), "k(long)");
  EXPECT_EQ(column.cells[4].stack_bytes, 300);
  EXPECT_FALSE(column.cells[2].present());
}

TEST(ContinuedSeries, KernelsThatEverExistTogetherOrMatchAmbiguouslyStayApart) {
  EXPECT_EQ(TableOfStacks({{"k<1>()", "1-1"}, {"k<2>()", "-22"}}).columns.size(), 2U);
  EXPECT_EQ(TableOfStacks({{"k<1>()", "1-"}, {"k<2>()", "-2"}, {"k<3>()", "-3"}}).columns.size(),
            3U);
}

TEST(ContinuedSeries, AStoredComparisonMatchesAChangedSignature) {
  const v1::Comparison comparison =
      CompareStored(TableOfStacks({{"k(int)", "0"}}), TableOfStacks({{"k(long)", "2"}}));
  ASSERT_EQ(comparison.kernels_size(), 1);
  EXPECT_EQ(comparison.kernels(0).verdict(), v1::VERDICT_AT_RISK);
  EXPECT_EQ(comparison.kernels(0).base_name(), "k(int)");
}

}  // namespace
}  // namespace warpwatch
