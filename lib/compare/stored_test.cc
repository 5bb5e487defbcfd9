#include "lib/compare/stored.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

v1::Verdict StoredVerdictOf(const StoredFigures& before, const StoredFigures& after,
                            bool higher_is_better = false) {
  const auto entry = Proto<v1::Entry>("job: 1 track { threshold: 0.01 }");
  return JudgeStored(entry, before, entry, after, higher_is_better).verdict;
}

TEST(StoredVerdicts, AChangeMustPassBothTheThresholdAndItsMargin) {
  const StoredFigures quiet{.value = 100, .error = 0.0005};
  EXPECT_EQ(StoredVerdictOf(quiet, {.value = 102, .error = 0.0005}), v1::VERDICT_SLOWER);
  EXPECT_EQ(StoredVerdictOf(quiet, {.value = 102, .error = 0.0005}, true), v1::VERDICT_FASTER);
  EXPECT_EQ(StoredVerdictOf(quiet, {.value = 100.5, .error = 0.0005}), v1::VERDICT_SAME);
  EXPECT_EQ(StoredVerdictOf(quiet, {.value = 102, .error = 0.01}), v1::VERDICT_INCONCLUSIVE);
}

TEST(StoredVerdicts, EqualImportsAreTheSameOnlyWithRepetitions) {
  const auto entry = Proto<v1::Entry>("track { threshold: 0.01 }");
  const StoredFigures repeated{.value = 100, .error = 0.003};
  EXPECT_EQ(JudgeStored(entry, repeated, entry, repeated, false).verdict, v1::VERDICT_SAME);
  const StoredFigures single{.value = 100};
  EXPECT_EQ(JudgeStored(entry, single, entry, single, false).verdict, v1::VERDICT_INCONCLUSIVE);
}

TEST(StoredVerdicts, WithoutTimesTheResourcesDecide) {
  const StoredFigures before{
      .registers = 32, .stack_bytes = 0, .spill_store_bytes = 0, .occupancy = 1};
  EXPECT_EQ(StoredVerdictOf(before, before), v1::VERDICT_NOT_MEASURED);
  EXPECT_EQ(StoredVerdictOf(before, {.registers = 30}), v1::VERDICT_CHANGED_CODE);
  EXPECT_EQ(StoredVerdictOf(before, {.registers = 32, .stack_bytes = 8}), v1::VERDICT_AT_RISK);
  EXPECT_EQ(StoredVerdictOf(before, {.registers = 32, .spill_store_bytes = 4}),
            v1::VERDICT_AT_RISK);
  EXPECT_EQ(StoredVerdictOf(before, {.registers = 40, .occupancy = 0.75}), v1::VERDICT_AT_RISK);
  EXPECT_EQ(StoredVerdictOf(before, {}), v1::VERDICT_REMOVED);
  EXPECT_EQ(StoredVerdictOf({}, before), v1::VERDICT_ADDED);
}

}  // namespace
}  // namespace warpwatch
