#include "lib/compare/compare.h"

#include <vector>

#include "lib/compare/finding_kinds.h"
#include "lib/compare/gates.h"
#include "tests/support/test_runs.h"

namespace warpwatch {
namespace {

v1::BuildResult Built(const std::string& resources, const std::string& other_fields = "") {
  return Proto<v1::BuildResult>(fmt::format(
      R"(outcome: BUILD_OUTCOME_BUILT kernels {{ mangled_name: "k" resources {{ {} }} {} }})",
      resources, other_fields));
}

v1::Comparison CompareSides(const v1::BuildResult& base, const v1::BuildResult& candidate,
                            const v1::RunResult* run = nullptr, const std::string& run_spec = "") {
  const auto spec = Proto<v1::BuildSpec>(R"(arch: "sm_90")");
  v1::Side side;
  side.set_state(run != nullptr ? v1::SIDE_STATE_TIMED : v1::SIDE_STATE_COMPILED);
  const Evidence second{side, &spec, &candidate, run, 1};
  return Compare({side, &spec, &base, run, 0}, &second, Proto<v1::RunSpec>(run_spec));
}

v1::Comparison CompareRun(const v1::RunResult& run, const std::string& spec = "") {
  return CompareSides(Built("registers: 32"), Built("registers: 32"), &run, spec);
}

// Each Launches is {block threads, launches, microseconds, noise, kernel index}.
v1::KernelComparison FirstTimedRow(const std::vector<Launches>& base,
                                   const std::vector<Launches>& candidate) {
  return CompareRun(TestRun(base, candidate)).kernels(0);
}

TEST(Compare, AReplayedKernelsOtherLaunchCountChangesTheTotalAndNotItsTimePerLaunch) {
  v1::RunResult run = TestRun({{256, 10, 4000}}, {{256, 20, 4400}});
  run.set_method(v1::METHOD_LAUNCH);
  run.set_guide(0);
  for (int i = 0; i < 4; ++i) {
    *run.add_processes() = Proto<v1::ProcessRecord>(R"(replay { launches {
        weight_ns: 4e7 whole_ns: 4e6 control_ns: 4e6
        builds { variant: 0 load_ns: [4e6, 4e6, 4e6] }
        builds { variant: 1 load_ns: [4.4e6, 4.4e6, 4.4e6] } } })");
  }
  const v1::Comparison comparison = CompareRun(run);
  const v1::KernelComparison& row = comparison.kernels(0);
  ASSERT_EQ(row.method(), v1::METHOD_LAUNCH);
  EXPECT_NEAR(row.ratio(), 1.1, 1e-3);
  EXPECT_NEAR(row.candidate_seconds() / row.candidate_launches(), 4.4e-3, 1e-5);
  EXPECT_NEAR(comparison.gpu_time().ratio(), 2.2, 1e-2);
}

TEST(Compare, DigestsDecideWhetherTheCodeIsTheSame) {
  const auto verdict = [](const char* base, const char* candidate) {
    return CompareSides(Built("registers: 8", base), Built("registers: 8", candidate)).verdict();
  };
  EXPECT_EQ(verdict("code_digest: 'a'", "code_digest: 'a'"), v1::VERDICT_SAME_CODE);
  EXPECT_EQ(verdict("code_digest: 'a'", "code_digest: 'b'"), v1::VERDICT_CHANGED_CODE);
  EXPECT_EQ(verdict("", ""), v1::VERDICT_NOT_MEASURED);
}

TEST(Compare, AStackThatGrowsWithoutSpillsIsAtRiskThoughRegistersFell) {
  const v1::Comparison comparison =
      CompareSides(Built("registers: 168 stack_bytes: 0 spill_store_bytes: 0"),
                   Built("registers: 80 stack_bytes: 800 spill_store_bytes: 0"));
  EXPECT_EQ(comparison.verdict(), v1::VERDICT_AT_RISK);
  EXPECT_THAT(comparison.kernels(0).findings(0).text(), HasSubstr("moved to local memory"));
}

TEST(Compare, LostOccupancyAndANewPtxasNoteAreEachAtRisk) {
  EXPECT_EQ(CompareSides(Built("registers: 29"), Built("registers: 35")).verdict(),
            v1::VERDICT_AT_RISK);
  EXPECT_EQ(
      CompareSides(Built("registers: 8"), Built("registers: 8", "notes: 'C7517: x'")).verdict(),
      v1::VERDICT_AT_RISK);
}

TEST(Compare, EachTimedVerdictIsReachable) {
  EXPECT_EQ(FirstTimedRow({{256, 10, 400}}, {{256, 10, 416}}).verdict(), v1::VERDICT_SLOWER);
  EXPECT_EQ(FirstTimedRow({{256, 10, 400}}, {{256, 10, 380}}).verdict(), v1::VERDICT_FASTER);
  EXPECT_EQ(FirstTimedRow({{256, 10, 400}}, {{256, 10, 401}}).verdict(), v1::VERDICT_SAME);
  EXPECT_EQ(FirstTimedRow({{256, 10, 400, 0.03}}, {{256, 10, 416, 0.03}}).verdict(),
            v1::VERDICT_INCONCLUSIVE);
  EXPECT_EQ(FirstTimedRow({{256, 10, 400}}, {}).verdict(), v1::VERDICT_REMOVED);
}

TEST(Compare, MoreLaunchesOfOneShapeDoNotMakeTheKernelSlower) {
  const v1::KernelComparison row = FirstTimedRow({{256, 10, 400}}, {{256, 20, 400}});
  EXPECT_EQ(row.verdict(), v1::VERDICT_SAME);
  EXPECT_EQ(row.findings(0).kind(), "launch_count");
}

TEST(Compare, DifferentShapesAreComparedByTotalTime) {
  const v1::KernelComparison row = FirstTimedRow({{256, 10, 400}}, {{128, 20, 230}});
  EXPECT_NEAR(row.ratio(), 1.15, 1e-6);
}

TEST(Compare, ShapesAreWeightedByTheirTime) {
  EXPECT_NEAR(
      FirstTimedRow({{256, 10, 900}, {128, 10, 100}}, {{256, 10, 900}, {128, 10, 150}}).ratio(),
      1.05, 1e-6);
}

TEST(Compare, TimeLostRanksAbovePercentage) {
  const auto run = TestRun({{256, 10, 10}, {256, 10, 4000, 0.0005, 1}},
                           {{256, 10, 20}, {256, 10, 4200, 0.0005, 1}});
  EXPECT_EQ(CompareRun(run).kernels(0).name(), "other");
  const v1::Comparison without = CompareRun(run, "benchmark { exclude_kernels: 'oth' }");
  EXPECT_EQ(without.kernels_size(), 1);
  EXPECT_NEAR(without.gpu_time().ratio(), 2, 1e-6);
}

TEST(Compare, HundredsOfShapesLaunchedOnceEachMakeOneVerdict) {
  std::vector<Launches> base, candidate;
  for (int block = 1; block <= 300; ++block) {
    const double noise = block % 2 == 0 ? 0.05 : -0.05;
    base.push_back({block, 1, 5.0 + block, noise});
    candidate.push_back({block, 1, 1.03 * (5.0 + block), noise});
  }
  EXPECT_EQ(FirstTimedRow(base, candidate).verdict(), v1::VERDICT_SLOWER);
}

TEST(Compare, AnInconclusiveKernelSuggestsABudget) {
  const v1::Comparison comparison =
      CompareRun(TestRun({{256, 10, 400, 0.02}}, {{256, 10, 400, 0.02}}));
  EXPECT_GT(comparison.settling_seconds(), 12);
  EXPECT_THAT(comparison.findings(0).text(), HasSubstr("of GPU time; about --budget 1m"));
}

TEST(Compare, AClearChangeFromTooFewProcessesSaysHowManyItNeeds) {
  const v1::Comparison comparison = CompareRun(TestRun({{256, 10, 400}}, {{256, 10, 420}}, 4));
  EXPECT_EQ(comparison.kernels(0).verdict(), v1::VERDICT_INCONCLUSIVE);
  EXPECT_THAT(comparison.findings(0).text(),
              HasSubstr("a change under 9% needs 6 processes a side, and this had 4"));
}

TEST(Compare, NoiseKnownFromEarlierRunsPreventsAFalseAlarm) {
  v1::RunSpec spec;
  const auto noise = LearnNoise({TestRun({{256, 10, 400, 0.025}}, {{256, 10, 400, 0.025}})});
  spec.mutable_known_noise()->Add(noise.begin(), noise.end());
  const auto run =
      TestRun({{256, 10, 390}, {256, 10, 9e4, 0, 1}}, {{256, 10, 402}, {256, 10, 9e4, 0, 1}});
  EXPECT_EQ(CompareRun(run).verdict(), v1::VERDICT_SLOWER);
  EXPECT_EQ(CompareRun(run, spec.DebugString()).verdict(), v1::VERDICT_INCONCLUSIVE);
}

TEST(Compare, ADebugBuildAndBlockingLaunchesAreFlagged) {
  v1::BuildResult debug = Built("registers: 32");
  debug.add_calls()->add_arguments("-G");
  v1::RunResult run = TestRun({{256, 10, 400}}, {{256, 10, 400}});
  run.mutable_variants(1)->add_variables("CUDA_LAUNCH_BLOCKING=1");
  run.mutable_variants(1)->add_variables("CUDA_FORCE_PTX_JIT=0");
  const v1::Comparison comparison = CompareSides(debug, debug, &run);
  ASSERT_EQ(comparison.findings_size(), 2);
  EXPECT_EQ(comparison.findings(0).kind(), "debug_build");
  EXPECT_THAT(comparison.findings(1).text(), HasSubstr("CUDA_LAUNCH_BLOCKING=1"));
}

v1::BuildResult BuiltWith(const std::string& kernels) { return Proto<v1::BuildResult>(kernels); }

TEST(Compare, AKernelWithNewParametersIsTimedFilteredAndGatedAsTheSameKernel) {
  const auto base = BuiltWith("kernels { mangled_name: '_Z1ki' resources { registers: 20 } }");
  const auto candidate = BuiltWith("kernels { mangled_name: '_Z1kl' resources { registers: 40 } }");
  v1::RunResult run = TestRun({{256, 10, 400}}, {{256, 10, 800, 0.0005, 1}});
  run.set_kernel_names(0, "_Z1ki");
  run.set_kernel_names(1, "_Z1kl");
  v1::Comparison comparison =
      CompareSides(base, candidate, &run, "benchmark { include_kernels: 'k(int)' }");
  ApplyGates(Proto<v1::Suite>("budgets { kernel: 'k(int)' registers: 32 } "
                              "acceptances { kernel: 'k(int)' reason: 'known' }"),
             comparison);
  ASSERT_EQ(comparison.kernels_size(), 1);
  const v1::KernelComparison& row = comparison.kernels(0);
  EXPECT_EQ(row.name(), "k(long)");
  EXPECT_EQ(row.base_name(), "k(int)");
  EXPECT_EQ(row.verdict(), v1::VERDICT_SLOWER);
  EXPECT_TRUE(HasFinding(row, FindingKind::kOverBudget));
  EXPECT_EQ(row.accepted(), "known");
  EXPECT_THAT(
      CompareSides(base, candidate, &run, "benchmark { exclude_kernels: 'k(int)' }").kernels(),
      IsEmpty());
}

TEST(Compare, AFileCompiledTwiceGivesTwoKernelsInWhicheverOrder) {
  const auto kernel = [](int stack_bytes) {
    return fmt::format(
        "kernels {{ mangled_name: 'k' source: 'a.cu' code_digest: '{0}' "
        "resources {{ stack_bytes: {0} }} }}",
        stack_bytes);
  };
  const auto base = BuiltWith(kernel(0) + kernel(80));
  EXPECT_EQ(CompareSides(base, BuiltWith(kernel(80) + kernel(0))).verdict(), v1::VERDICT_SAME_CODE);
  const v1::Comparison worse = CompareSides(base, BuiltWith(kernel(80) + kernel(8)));
  EXPECT_EQ(worse.verdict(), v1::VERDICT_AT_RISK);
  EXPECT_EQ(worse.kernels(0).name(), "k [a.cu #2]");
}

}  // namespace
}  // namespace warpwatch
