// Timing by replay, from the run task through the tracer to the verdicts.

#include "lib/compare/verdict.h"
#include "lib/report/headline.h"
#include "tests/support/fake_gpu_run.h"

namespace warpwatch {
namespace {

// The kernels step(int*, int, int) and last(int*, int, int).
class Replaying : public FakeGpuRun {
 protected:
  static FakeBuild BuildWith(const std::string& step, const std::string& last = "set 9 100000") {
    return {fmt::format("_Z4stepPiii {}\n_Z4lastPiii {}", step, last)};
  }

  // The last kernel is launched only if the steps before it have left `expected` in memory.
  static Strings Checked(Strings steps, int expected) {
    steps.insert(steps.end(), {fmt::format("expect data {}", expected), "run _Z4lastPiii data"});
    return steps;
  }

  static Strings TenSteps(const std::string& memory = "", const std::string& options = "") {
    return Checked({"allocate data 1000000 " + memory, "run _Z4stepPiii data count=10 " + options},
                   10);
  }

  static const v1::KernelComparison& Row(const v1::Comparison& comparison,
                                         const std::string& name) {
    const v1::KernelComparison* row = FindRow(comparison, name + "(int*, int, int)");
    if (row == nullptr) throw std::logic_error(comparison.DebugString());
    return *row;
  }

  static std::string Obstacles(const v1::Comparison& comparison) {
    Strings parts;
    for (const v1::Uncompared& group : comparison.not_replayed()) {
      for (const std::string& kernel : group.kernels())
        parts.push_back(kernel.substr(0, kernel.find('(')) + ": " + group.reason());
    }
    return fmt::to_string(fmt::join(parts, ", "));
  }

  // Both builds add 1, and the second takes 5% longer.
  v1::Comparison RunSlower(const Strings& steps) {
    return Run(steps, {BuildWith("add 1 100000"), BuildWith("add 1 105000")});
  }

  static void ExpectSlowerBy(v1::Method method, const v1::Comparison& comparison) {
    const v1::KernelComparison& step = Row(comparison, "step");
    EXPECT_EQ(step.method(), method) << Obstacles(comparison);
    EXPECT_EQ(step.verdict(), v1::VERDICT_SLOWER);
    EXPECT_NEAR(step.ratio(), 1.05, 1e-6);
  }
};

TEST_F(Replaying, OneWholeRunOfEachSideAndOneReplayGiveTheVerdicts) {
  const v1::Comparison comparison = RunSlower(TenSteps());
  ExpectSlowerBy(v1::METHOD_LAUNCH, comparison);
  EXPECT_EQ(Row(comparison, "last").verdict(), v1::VERDICT_SAME);
  EXPECT_EQ(comparison.gpu_time().verdict(), v1::VERDICT_SLOWER);
  EXPECT_NEAR(comparison.gpu_time().ratio(), 11.5 / 11, 1e-6);
  EXPECT_EQ(comparison.base().processes(), 1U);
  EXPECT_EQ(comparison.replays(), 1U);
  EXPECT_EQ(result_.processes_size(), 3);
  EXPECT_EQ(Obstacles(comparison), "");
}

TEST_F(Replaying, RestoresEveryKindOfMemoryForEveryKindOfLaunch) {
  for (const char* memory : {"managed", "pooled", "pinned"}) {
    const v1::Comparison comparison = RunSlower(TenSteps(memory));
    EXPECT_EQ(Obstacles(comparison), "") << memory;
    EXPECT_EQ(Row(comparison, "step").output().state(), v1::OUTPUT_STATE_IDENTICAL) << memory;
  }
  for (const char* options :
       {"api=ex", "api=cooperative", "dynamic-shared=100000", "elements=250000"})
    EXPECT_EQ(Obstacles(RunSlower(TenSteps("", options))), "") << options;
}

TEST_F(Replaying, EachLoadGetsTheProgramsGlobalsAndLeavesThemAsTheyWere) {
  const v1::Comparison with_constant = RunSlower(
      Checked({"allocate data 64", "set-global bias 2", "run _Z4stepPiii data count=10"}, 30));
  EXPECT_EQ(Obstacles(with_constant), "");
  const v1::Comparison with_variable =
      Run(Checked({"allocate data 64", "set-global calls 5", "run _Z4stepPiii data count=10"}, 15),
          {BuildWith("count 0 100000"), BuildWith("count 0 105000")});
  EXPECT_EQ(Obstacles(with_variable), "");
  EXPECT_EQ(Row(with_variable, "step").output().state(), v1::OUTPUT_STATE_IDENTICAL);
}

TEST_F(Replaying, LaunchesThatDifferInWorkAreEachReplayed) {
  const v1::Comparison comparison =
      RunSlower(Checked({"allocate data 64", "run _Z4stepPiii data count=20",
                         "run _Z4stepPiii data work=8 count=3", "run _Z4stepPiii data grid=2,1,1"},
                        24));
  ExpectSlowerBy(v1::METHOD_LAUNCH, comparison);
  std::set<double> weights;
  for (const v1::ReplayedLaunch& launch : result_.processes(2).replay().launches())
    weights.insert(launch.weight_ns());
  EXPECT_THAT(weights, ElementsAre(0, 1e5, 20e5, 24e5));
  for (const v1::ShapeComparison& shape : Row(comparison, "step").shapes())
    EXPECT_EQ(shape.timing().verdict(), v1::VERDICT_SLOWER);
}

TEST_F(Replaying, EndsTheProgramAfterItsLastLaunchAndSkipsIdleRepeats) {
  const auto launches_in_last_replay = [&](const std::string& operation,
                                           const std::string& between) {
    Strings steps = {"allocate data 64"};
    for (int i = 0; i < 200; ++i) steps.insert(steps.end(), {"run _Z4stepPiii data", between});
    steps.insert(steps.end(), {"count _Z4stepPiii", "run _Z4lastPiii data", "count _Z4lastPiii"});
    EXPECT_EQ(Obstacles(Run(steps, {BuildWith(operation), BuildWith(operation)})), "");
    EXPECT_THAT(outputs_.back(), Not(HasSubstr("_Z4lastPiii ran")));
    return std::stoi(Split(outputs_.back(), " ").at(2));
  };
  EXPECT_LT(launches_in_last_replay("set 1 100000", "synchronize"), 200);
  EXPECT_GT(launches_in_last_replay("set 1 100000", "clear data"), 200);
  EXPECT_GT(launches_in_last_replay("add 1 100000", "synchronize"), 200);
}

TEST_F(Replaying, CopesWithAProgramThatFillsMostOfTheMemory) {
  SetVariable("FAKE_CUDA_MEMORY_BYTES", "20000000");
  const auto run_writing = [&](int elements) {
    return RunSlower(Checked({"allocate data 18000000",
                              fmt::format("run _Z4stepPiii data count=4 elements={}", elements)},
                             4));
  };
  ExpectSlowerBy(v1::METHOD_LAUNCH, run_writing(1000));
  const v1::Comparison too_much = run_writing(600'000);
  ExpectSlowerBy(v1::METHOD_PROCESS, too_much);
  EXPECT_EQ(Obstacles(too_much), "step: no_room");
}

TEST_F(Replaying, EachProcessOfACommandReplaysItsOwnLaunches) {
  const std::string first = ProgramWith({"allocate data 64", "run _Z4stepPiii data count=5"});
  const std::string second = ProgramWith({"allocate data 64", "run _Z4lastPiii data count=5"});
  const v1::Comparison comparison =
      RunCommand(fmt::format("{} && {} && echo after", first, second),
                 {BuildWith("add 1 100000"), BuildWith("add 1 105000")});
  ExpectSlowerBy(v1::METHOD_LAUNCH, comparison);
  EXPECT_EQ(Obstacles(comparison), "");
  EXPECT_THAT(outputs_.back(), Not(HasSubstr("after")));
}

TEST_F(Replaying, PairsOnlyLikeWithLike) {
  const auto run_with = [&](const std::function<void(FakeBuild&)>& change) {
    FakeBuild candidate = BuildWith("add 1 105000");
    change(candidate);
    const v1::Comparison comparison = Run(TenSteps(), {BuildWith("add 1 100000"), candidate});
    ExpectSlowerBy(v1::METHOD_PROCESS, comparison);
    EXPECT_EQ(comparison.base().processes(), 6U);
    EXPECT_EQ(comparison.replays(), 0U);
    EXPECT_THAT(DescribeObstacles(comparison),
                ElementsAre(HasSubstr("with outputs not compared: 2 kernels")));
    return Obstacles(comparison);
  };
  EXPECT_EQ(run_with([](FakeBuild& build) { build.source_key = "other"; }),
            "last: other_source, step: other_source");
  EXPECT_EQ(run_with([](FakeBuild& build) {
              build.traits = "parameter_offsets: [0, 8, 16] parameter_bytes: [8, 8, 4]";
            }),
            "last: other_layout, step: other_layout");
  EXPECT_EQ(run_with([](FakeBuild& build) { build.traits += " obstacle: 'function_pointers'"; }),
            "last: function_pointers, step: function_pointers");
}

TEST_F(Replaying, FallsBackKernelByKernel) {
  const v1::Comparison in_graph =
      RunSlower({"allocate data 64", "begin-capture", "run _Z4stepPiii data", "end-capture",
                 "launch-graph", "run _Z4lastPiii data"});
  ExpectSlowerBy(v1::METHOD_PROCESS, in_graph);
  EXPECT_EQ(Obstacles(in_graph), "step: graph");
  EXPECT_EQ(Row(in_graph, "last").method(), v1::METHOD_LAUNCH);

  Strings with_library = TenSteps();
  with_library.emplace_back("launch gemm ns=50000");
  const v1::Comparison library = RunSlower(with_library);
  ExpectSlowerBy(v1::METHOD_LAUNCH, library);
  EXPECT_EQ(Obstacles(library), "gemm: library");
  EXPECT_EQ(FindRow(library, "gemm")->verdict(), v1::VERDICT_SAME);
  EXPECT_NEAR(library.gpu_time().ratio(), 12 / 11.5, 1e-6);

  EXPECT_EQ(Obstacles(RunSlower(TenSteps("pageable"))),
            "last: unknown_memory, step: unknown_memory");
}

TEST_F(Replaying, AKernelThatMayWaitForTheHostIsNotRunAlone) {
  FakeBuild build = BuildWith("add 1 100000");
  build.traits += " depends_on_timing: true";
  EXPECT_EQ(Obstacles(Run(TenSteps("pinned"), {build, build})), "last: waits, step: waits");
  EXPECT_EQ(Obstacles(Run(TenSteps(), {build, build})), "");
}

TEST_F(Replaying, StartsAgainWithoutABuildThatFaultsOrHangs) {
  for (const std::string failure : {"fault", "hang"}) {
    FakeBuild failing = BuildWith("add 1 105000");
    failing.cubin = BuildWith(failure + " 0 1000").program;
    const v1::Comparison comparison =
        Run(TenSteps(), {BuildWith("add 1 100000"), failing, BuildWith("add 1 105000")});
    ExpectSlowerBy(v1::METHOD_PROCESS, comparison);
    EXPECT_EQ(Obstacles(comparison), "step: " + failure);
    EXPECT_EQ(Row(comparison, "last").method(), v1::METHOD_LAUNCH);
    ExpectSlowerBy(v1::METHOD_LAUNCH, ComparisonWith(2));
  }
}

TEST_F(Replaying, WholeRunsHaveTheLastWord) {
  // The cubins are equally fast, though the programs are not.
  FakeBuild candidate = BuildWith("add 1 105000");
  candidate.cubin = BuildWith("add 1 100000").program;
  const v1::Comparison contradicted = Run(TenSteps(), {BuildWith("add 1 100000"), candidate});
  ExpectSlowerBy(v1::METHOD_PROCESS, contradicted);
  EXPECT_EQ(Obstacles(contradicted), "step: contradicted");

  FakeBuild base = BuildWith("add 1 100000");
  for (const char* cubin : {"add 1 50000", "add 2 100000"}) {
    base.cubin = BuildWith(cubin).program;
    EXPECT_EQ(Obstacles(Run(TenSteps(), {base, BuildWith("add 1 105000")})),
              "step: unlike_control");
  }
}

TEST_F(Replaying, TheMethodLaunchAddsNoWholeRuns) {
  spec_.mutable_effort()->set_method(v1::METHOD_LAUNCH);
  Strings steps = TenSteps();
  steps.emplace_back("launch gemm ns=50000");
  const v1::Comparison comparison = RunSlower(steps);
  ExpectSlowerBy(v1::METHOD_LAUNCH, comparison);
  EXPECT_EQ(comparison.base().processes(), 1U);
  EXPECT_EQ(FindRow(comparison, "gemm")->verdict(), v1::VERDICT_INCONCLUSIVE);
}

TEST_F(Replaying, TheMethodProcessReplaysOnlyToCompareTheOutputsOfChangedCode) {
  spec_.mutable_effort()->set_method(v1::METHOD_PROCESS);
  EXPECT_EQ(RunSlower(TenSteps()).replays(), 0U);
  spec_.mutable_effort()->set_compare_outputs(true);
  const v1::Comparison comparison = RunSlower(TenSteps());
  ExpectSlowerBy(v1::METHOD_PROCESS, comparison);
  EXPECT_EQ(comparison.replays(), 1U);
  EXPECT_TRUE(Row(comparison, "step").has_output());
  EXPECT_FALSE(Row(comparison, "last").has_output());
  EXPECT_THAT(DescribeObstacles(comparison), IsEmpty());
}

TEST_F(Replaying, AProgramThatIsOneLongLaunchIsTimedWhole) {
  const v1::Comparison comparison =
      Run({"allocate data 64", "run _Z4stepPiii data"},
          {BuildWith("add 1 900000000"), BuildWith("add 1 945000000")});
  ExpectSlowerBy(v1::METHOD_PROCESS, comparison);
  EXPECT_EQ(Obstacles(comparison), "step: too_long");
  EXPECT_EQ(Row(comparison, "step").output().state(), v1::OUTPUT_STATE_IDENTICAL);
}

class QuickRuns : public Replaying {
 protected:
  // The program would fail its check at the end.
  v1::Comparison RunQuickly(const std::string& window, Strings steps) {
    *spec_.mutable_benchmark()->mutable_quick() = Proto<v1::Quick>(window);
    steps.insert(steps.begin(), "allocate data 64");
    steps.insert(steps.end(), {"run _Z4lastPiii data", "expect data -1"});
    return RunSlower(steps);
  }
};

TEST_F(QuickRuns, MeasureOnlyTheirWindowAndSayWhatTheyDidNotSee) {
  const std::string before = "run _Z4stepPiii data count=7 work=3";
  const std::string inside = "run _Z4stepPiii data count=5";
  const std::map<std::string, Strings> windows = {
      {"first_launch: 8 last_launch: 12", {before, inside, before}},
      {"profiler_range: true", {before, "start-profiler", inside, "stop-profiler", before}},
      {"nvtx_range: 'solve'",
       {"push all", before, "push solve", "push inner", "pop", inside, "pop", before}}};
  for (const auto& [window, steps] : windows) {
    const v1::Comparison comparison = RunQuickly(window, steps);
    ExpectSlowerBy(v1::METHOD_LAUNCH, comparison);
    EXPECT_NEAR(Row(comparison, "step").base_seconds(), 5e-4, 1e-9) << window;
    EXPECT_THAT(comparison.findings(0).text(),
                AllOf(HasSubstr("after 12 launches"), HasSubstr("checks were not run")));
    google::protobuf::RepeatedPtrField<v1::Comparison> report;
    *report.Add() = comparison;
    EXPECT_THAT(HeadlineOf(report), AllOf(HasSubstr("1 kernel that a quick run did not see"),
                                          HasSubstr("ended early")));
  }
}

TEST_F(QuickRuns, EndEverySideWhereTheFirstSawNoNewKernelForAWhile) {
  const v1::Comparison comparison =
      RunQuickly("", {"run _Z4stepPiii data", "sleep 1100", "run _Z4stepPiii data count=50"});
  ExpectSlowerBy(v1::METHOD_LAUNCH, comparison);
  EXPECT_EQ(Row(comparison, "step").base_launches(), 2);
  EXPECT_EQ(Row(comparison, "step").candidate_launches(), 2);
}

TEST_F(QuickRuns, AProgramThatEndsByItselfIsChecked) {
  EXPECT_EQ(RunQuickly("last_launch: 99", {"run _Z4stepPiii data"}).verdict(), v1::VERDICT_BROKEN);
}

}  // namespace
}  // namespace warpwatch
