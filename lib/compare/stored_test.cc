#include "lib/compare/stored.h"

#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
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

struct Launched {
  std::string name;
  float seconds;
  float launches;
  v1::CodeOrigin origin = v1::CODE_ORIGIN_TRITON;
};

// One entry with these kernels, and their total.
ResultTable TableOf(const std::string& source, const std::vector<Launched>& kernels) {
  ResultTable table{.entries = {Proto<v1::Entry>("job: 1 track { threshold: 0.01 }")}};
  table.entries[0].set_source(source);
  const auto add = [&](const std::string& name, SeriesKind kind, const StoredFigures& figures) {
    SeriesColumn& column = table.columns.emplace_back();
    column.series.set_name(name);
    column.series.set_method(MethodOf(kind));
    column.cells = {figures};
  };
  float total = 0;
  for (const auto& [name, seconds, launches, origin] : kernels) {
    add(name, SeriesKind::kKernel,
        {.value = seconds, .error = 0.001, .launches = launches, .origin = origin});
    total += seconds * launches;
  }
  add(kTotalName, SeriesKind::kTotal, {.value = total, .error = 0.001});
  return table;
}

TEST(StoredTrials, TheyMakeTheirKernelAndTheTotalInconclusive) {
  constexpr v1::CodeOrigin kLibrary = v1::CODE_ORIGIN_ELSEWHERE;
  const ResultTable plain = TableOf("a", {{"sum", 1, 10}, {"fill", 1, 10, kLibrary}});
  const ResultTable tried =
      TableOf("a", {{"sum", 2, 20}, {"sum #2", 2, 10}, {"fill", 30, 30, kLibrary}});
  for (const v1::Comparison& comparison :
       {CompareStored(plain, tried), CompareStored(tried, plain)}) {
    EXPECT_EQ(comparison.verdict(), v1::VERDICT_INCONCLUSIVE);
    EXPECT_EQ(comparison.gpu_time().verdict(), v1::VERDICT_INCONCLUSIVE);
    EXPECT_TRUE(HasFinding(comparison, FindingKind::kOtherWork));
    for (const char* name : {"sum", "fill"})
      EXPECT_TRUE(HasFinding(*FindRow(comparison, name), FindingKind::kOtherWork)) << name;
  }
}

TEST(StoredTrials, TheyDoNotHideAnotherKernelsSlowdown) {
  const v1::Comparison comparison =
      CompareStored(TableOf("a", {{"sum", 1, 10}, {"solve", 100, 10}}),
                    TableOf("a", {{"sum", 1, 20}, {"sum #2", 1, 10}, {"solve", 150, 10}}));
  EXPECT_EQ(comparison.kernels(0).name(), "solve");
  EXPECT_EQ(comparison.kernels(0).verdict(), v1::VERDICT_SLOWER);
  EXPECT_EQ(comparison.gpu_time().verdict(), v1::VERDICT_SLOWER);
}

TEST(StoredTrials, AFewDoNotHideTheirOwnKernelsSlowdown) {
  const ResultTable base = TableOf("a", {{"sum", 1, 200}, {"sum #2", 1, 10}});
  for (const ResultTable& candidate :
       {TableOf("a", {{"sum", 4, 220}, {"sum #2", 1, 10}}),
        TableOf("a", {{"sum", 4, 200}, {"sum #2", 1, 10}, {"sum #3", 1, 1}})})
    EXPECT_EQ(FindRow(CompareStored(base, candidate), "sum")->verdict(), v1::VERDICT_SLOWER);
}

TEST(StoredTrials, OtherSurplusLaunchesAreWork) {
  constexpr v1::CodeOrigin kNvrtc = v1::CODE_ORIGIN_NVRTC;
  const std::pair<ResultTable, ResultTable> cases[] = {
      {TableOf("a", {{"sum", 1, 10}}), TableOf("b", {{"sum", 1, 20}, {"sum #2", 1, 10}})},
      {TableOf("a", {{"sum", 1, 10}}), TableOf("a", {{"sum", 1, 30}})},
      {TableOf("a", {{"sum", 1, 10, kNvrtc}}),
       TableOf("a", {{"sum", 1, 20, kNvrtc}, {"sum #2", 1, 10, kNvrtc}})},
      {TableOf("a", {{"sum", 1, 10}, {"sum #2", 1, 10}, {"solve", 1, 200}}),
       TableOf("a", {{"sum", 1, 11}, {"sum #2", 1, 10}, {"solve", 1, 600}})}};
  for (const auto& [base, candidate] : cases)
    EXPECT_EQ(CompareStored(base, candidate).gpu_time().verdict(), v1::VERDICT_SLOWER);
}

}  // namespace
}  // namespace warpwatch
