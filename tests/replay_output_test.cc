// The comparison of kernels' outputs, from the run task through the tracer to the findings.

#include "lib/compare/verdict.h"
#include "tests/support/fake_gpu_run.h"

namespace warpwatch {
namespace {

class KernelOutputs : public FakeGpuRun {
 protected:
  // A build of the kernel that does `operation`, and whose referee does `unoptimised`.
  FakeBuild BuildOf(const std::string& operation, const std::string& unoptimised) const {
    FakeBuild build{.program = fmt::format("{} {} 100000", kernel_, operation),
                    .referee = fmt::format("{} {} 900000", kernel_, unoptimised)};
    build.traits += traits_;
    return build;
  }

  v1::KernelComparison Judge(const FakeBuild& base, const FakeBuild& candidate) {
    const v1::Comparison comparison =
        Run({"allocate other 64", "allocate data 64", fmt::format("run {} data count=3", kernel_)},
            {base, candidate});
    EXPECT_EQ(comparison.verdict(), comparison.kernels(0).verdict());
    return comparison.kernels(0);
  }

  static std::string FindingOf(const v1::KernelComparison& row) {
    return row.findings().empty() ? "" : row.findings(0).kind() + ": " + row.findings(0).text();
  }

  static void ExpectOnlyAFinding(v1::OutputState state, const v1::KernelComparison& row) {
    EXPECT_EQ(row.output().state(), state) << FindingOf(row);
    EXPECT_EQ(row.verdict(), v1::VERDICT_SAME);
  }

  void UseFloats() {
    kernel_ = "_Z1kPfii";
    traits_ = " floating_point: true";
  }

  std::string kernel_ = "_Z1kPiii";
  std::string traits_;
};

TEST_F(KernelOutputs, EqualOnesAreConfirmedByTheReferee) {
  const v1::KernelComparison row = Judge(BuildOf("add 1", "add 1"), BuildOf("add 1", "add 1"));
  ExpectOnlyAFinding(v1::OUTPUT_STATE_IDENTICAL, row);
  EXPECT_TRUE(row.output().confirmed());
  EXPECT_EQ(FindingOf(row), "");
}

TEST_F(KernelOutputs, AWrongCandidateWithARightBaseIsBroken) {
  const v1::KernelComparison row = Judge(BuildOf("set 7", "set 7"), BuildOf("set -3", "set 7"));
  EXPECT_EQ(row.verdict(), v1::VERDICT_BROKEN);
  EXPECT_EQ(
      FindingOf(row),
      "wrong_output: its output is wrong with v1, by both sides' unoptimised builds. After "
      "launch 1, it is wrong in 16 i32 elements of argument 1: [0] is -3 and not 7, [1] is -3 "
      "and not 7, [2] is -3 and not 7");
}

TEST_F(KernelOutputs, AKernelThatMayRaceWithinAWarpIsNeverWrong) {
  traits_ = " may_race_within_warp: true";
  ExpectOnlyAFinding(v1::OUTPUT_STATE_DIFFERENT,
                     Judge(BuildOf("set 7", "set 7"), BuildOf("set -3", "set 7")));
}

TEST_F(KernelOutputs, ABuildThatWritesNothingIsCaughtAtTheFirstLaunch) {
  EXPECT_EQ(Judge(BuildOf("set 7", "set 7"), BuildOf("add 0", "set 7")).verdict(),
            v1::VERDICT_BROKEN);
}

TEST_F(KernelOutputs, AWrongBaseOrTwoWrongSidesAreOnlyFindings) {
  const v1::KernelComparison both = Judge(BuildOf("set 1", "set 7"), BuildOf("set 1", "set 7"));
  ExpectOnlyAFinding(v1::OUTPUT_STATE_WRONG, both);
  EXPECT_THAT(FindingOf(both), HasSubstr("wrong with both v0 and v1"));
  const v1::KernelComparison fixed = Judge(BuildOf("set 1", "set 7"), BuildOf("set 7", "set 7"));
  ExpectOnlyAFinding(v1::OUTPUT_STATE_WRONG, fixed);
  EXPECT_THAT(FindingOf(fixed), HasSubstr("wrong with v0,"));
}

TEST_F(KernelOutputs, EveryConditionIsNeededToCallABuildWrong) {
  const FakeBuild base = BuildOf("set 7", "set 7");
  const FakeBuild wrong = BuildOf("set 1", "set 7");
  std::vector<FakeBuild> excused(5, wrong);
  excused[0].flags_key = "other";
  excused[1].referee.clear();
  excused[2].traits += " depends_on_timing: true";
  excused[3].traits += " reads_unset_registers: true";
  // Rounding can change an integer result by any amount.
  excused[4].traits += " floating_point: true";
  excused.push_back(BuildOf("set 1", "set 1"));
  excused.push_back(BuildOf("set 1", "race 0"));
  excused.push_back(BuildOf("race 0", "set 7"));
  for (const FakeBuild& candidate : excused) {
    const v1::KernelComparison row = Judge(base, candidate);
    ExpectOnlyAFinding(v1::OUTPUT_STATE_DIFFERENT, row);
    EXPECT_THAT(FindingOf(row), HasSubstr("output_differs: "));
  }
}

TEST_F(KernelOutputs, RacesAndUninitialisedSharedMemoryAreNotRepeatable) {
  for (const char* operation : {"race 0", "shared 0"}) {
    const v1::KernelComparison row =
        Judge(BuildOf(operation, "set 7"), BuildOf(operation, "set 7"));
    ExpectOnlyAFinding(v1::OUTPUT_STATE_UNREPEATABLE, row);
    EXPECT_EQ(row.method(), v1::METHOD_LAUNCH);
  }
}

TEST_F(KernelOutputs, AHugeSentinelDoesNotPassAnErrorOffAsRounding) {
  UseFloats();
  const auto build = [&](const char* operation) {
    FakeBuild one = BuildOf(operation, "float 3");
    one.program += "\n_Z4fillPfii float 1e30 100000";
    one.referee += "\n_Z4fillPfii float 1e30 100000";
    return one;
  };
  const v1::Comparison comparison =
      Run({"allocate data 64", "run _Z4fillPfii data", "run _Z1kPfii data elements=1"},
          {build("float 3"), build("float 7")});
  EXPECT_EQ(comparison.verdict(), v1::VERDICT_BROKEN);
}

TEST_F(KernelOutputs, FloatsAreComparedAsNumbers) {
  UseFloats();
  const FakeBuild base = BuildOf("float 100", "float 100");
  const v1::KernelComparison rounded = Judge(base, BuildOf("float 100.001", "float 100"));
  ExpectOnlyAFinding(v1::OUTPUT_STATE_ROUNDING, rounded);
  EXPECT_NEAR(rounded.output().largest_error(), 1e-5, 1e-7);
  EXPECT_THAT(FindingOf(rounded), AllOf(HasSubstr("rounding: "), HasSubstr("1.0e-05")));
  ExpectOnlyAFinding(v1::OUTPUT_STATE_DIFFERENT, Judge(base, BuildOf("float 101", "float 100")));
  EXPECT_EQ(Judge(base, BuildOf("float 50", "float 100")).verdict(), v1::VERDICT_BROKEN);

  const FakeBuild jittering = BuildOf("jitter 100", "float 100");
  const v1::KernelComparison jitter = Judge(jittering, jittering);
  ExpectOnlyAFinding(v1::OUTPUT_STATE_UNREPEATABLE, jitter);
  EXPECT_THAT(FindingOf(jitter), HasSubstr("rounding: "));
}

TEST_F(KernelOutputs, FloatingPointNeedsAKnownTypeAndFixedRoundingToBeWrong) {
  UseFloats();
  traits_ += " free_rounding: true";
  ExpectOnlyAFinding(v1::OUTPUT_STATE_DIFFERENT,
                     Judge(BuildOf("float 100", "float 100"), BuildOf("float 50", "float 100")));
  UseFloats();
  kernel_ = "c_linkage";
  const v1::KernelComparison untyped =
      Judge(BuildOf("float 100", "float 100"), BuildOf("float 50", "float 100"));
  ExpectOnlyAFinding(v1::OUTPUT_STATE_DIFFERENT, untyped);
  EXPECT_THAT(FindingOf(untyped), HasSubstr("bytes of argument 1"));
}

TEST_F(KernelOutputs, AToolkitsKernelThatWritesSomethingElseIsTimedWhole) {
  kernel_ = "_ZN3cub4scanEPiii";
  const v1::KernelComparison row = Judge(BuildOf("set 7", "set 7"), BuildOf("set 1", "set 7"));
  EXPECT_EQ(row.method(), v1::METHOD_PROCESS);
  EXPECT_FALSE(row.has_output());
  EXPECT_EQ(Judge(BuildOf("set 7", ""), BuildOf("set 7", "")).method(), v1::METHOD_LAUNCH);
}

TEST_F(KernelOutputs, ALaunchThatChangesNothingIsNotCalledIdentical) {
  const v1::Comparison comparison = Run({"allocate data 64", "run _Z1kPiii data"},
                                        {BuildOf("set 0", "set 0"), BuildOf("set 0", "set 0")});
  EXPECT_FALSE(comparison.kernels(0).has_output());
  ASSERT_EQ(comparison.outputs_uncompared_size(), 1);
  EXPECT_EQ(comparison.outputs_uncompared(0).reason(), "no_change");
}

TEST_F(KernelOutputs, ARefereeThatFaultsCostsNoOtherResult) {
  const v1::KernelComparison row = Judge(BuildOf("add 1", "fault 0"), BuildOf("add 1", "fault 0"));
  ExpectOnlyAFinding(v1::OUTPUT_STATE_IDENTICAL, row);
  EXPECT_FALSE(row.output().confirmed());
  EXPECT_EQ(row.method(), v1::METHOD_LAUNCH);
}

TEST_F(KernelOutputs, AFailedCheckIsTracedToTheGuiltyKernel) {
  const auto build_with = [](int value) {
    return FakeBuild{.program = fmt::format("_Z1kPiii set {} 100000\n_Z1gPiii set 2 100000", value),
                     .referee = "_Z1kPiii set 7 100000\n_Z1gPiii set 2 100000"};
  };
  const Strings steps = {"allocate data 64", "allocate other 64", "run _Z1gPiii other",
                         "run _Z1kPiii data", "expect data 7"};
  const v1::Comparison comparison = Run(steps, {build_with(7), build_with(1)});
  EXPECT_EQ(FindRow(comparison, "k(int*, int, int)")->verdict(), v1::VERDICT_BROKEN);
  EXPECT_THAT(FindingOf(comparison.kernels(0)), HasSubstr("wrong with v1"));
  EXPECT_EQ(FindRow(comparison, "g(int*, int, int)")->verdict(), v1::VERDICT_NOT_MEASURED);
  EXPECT_EQ(result_.processes_size(), 3);

  const v1::Comparison fixed = Run(steps, {build_with(1), build_with(7)});
  EXPECT_THAT(FindingOf(*FindRow(fixed, "k(int*, int, int)")), HasSubstr("wrong with v0,"));
}

TEST_F(KernelOutputs, AManifestCanTurnTheComparisonOff) {
  spec_.mutable_benchmark()->set_ignore_outputs(true);
  const v1::KernelComparison row = Judge(BuildOf("set 7", "set 7"), BuildOf("set 1", "set 7"));
  EXPECT_FALSE(row.has_output());
  EXPECT_EQ(row.verdict(), v1::VERDICT_SAME);
  EXPECT_EQ(row.method(), v1::METHOD_LAUNCH);
}

}  // namespace
}  // namespace warpwatch
