// Runs that only replay, and captures, from the run task through the tracer.

#include "lib/compare/screening.h"

#include "lib/compare/verdict.h"
#include "tests/support/fake_gpu_run.h"
#include "worker/run/run_folder.h"
#include "worker/tracer/trace_format.h"

namespace warpwatch {
namespace {

constexpr char kStepName[] = "step(int*, int, int)";

class Screening : public FakeGpuRun {
 protected:
  static FakeBuild BuildWith(const std::string& step) {
    return {fmt::format("_Z4stepPiii {}\n_Z4lastPiii set 9 100000", step)};
  }

  // Runs the first build whole, for a guide, and then screens `step` in all the others.
  void Screen(const Strings& steps, const std::string& focus) {
    const Strings program = {"allocate data 1000000", "run _Z4stepPiii data count=10",
                             "run _Z4lastPiii data"};
    *spec_.mutable_effort() = Proto<v1::Effort>("method: METHOD_PROCESS rounds: 1");
    Run(program, {BuildWith(steps[0]), BuildWith(steps[0])});
    result_.mutable_variants()->RemoveLast();
    result_.mutable_processes()->RemoveLast();
    *spec_.mutable_effort() = Proto<v1::Effort>(fmt::format(
        "method: METHOD_LAUNCH budget_seconds: 600 most_rounds: 4 focus {{ pass: PASS_SCREEN {} }}",
        focus));
    v1::Focus& made = *spec_.mutable_effort()->mutable_focus();
    *made.mutable_guide() = result_;
    std::vector<FakeBuild> builds;
    for (const std::string& step : steps) {
      if (!builds.empty()) made.mutable_kernels(0)->add_variants(builds.size());
      builds.push_back(BuildWith(step));
    }
    made.mutable_kernels(0)->set_name(kStepName);
    Run(program, builds);
  }

  v1::KernelComparison Screened(std::uint32_t variant, const std::string& name = kStepName) const {
    Evidence base = EvidenceOf(0);
    Evidence candidate = EvidenceOf(variant);
    base.side.set_state(v1::SIDE_STATE_COMPILED);
    candidate.side.set_state(v1::SIDE_STATE_COMPILED);
    const v1::Comparison comparison = CompareWithoutWholeRuns(base, candidate, spec_);
    return *FindRow(comparison, name);
  }

  // The variants in each process's last launch.
  std::vector<std::vector<std::uint32_t>> VariantsByProcess() const {
    std::vector<std::vector<std::uint32_t>> processes;
    for (const v1::ProcessRecord& process : result_.processes()) {
      if (process.borrowed()) continue;
      EXPECT_TRUE(process.has_replay());
      std::vector<std::uint32_t>& variants = processes.emplace_back();
      if (process.replay().launches().empty()) continue;
      for (const v1::ReplayedBuild& build : process.replay().launches().rbegin()->builds())
        variants.push_back(build.variant());
    }
    return processes;
  }
};

TEST_F(Screening, OneProcessTimesEveryBuildOfTheKernelInFocusAndNoOther) {
  Screen({"add 1 100000", "add 1 114000", "add 1 100000", "add 2 90000"},
         "kernels { precision: 0.02 }");
  EXPECT_THAT(VariantsByProcess(), ElementsAre(ElementsAre(0, 1, 2, 3)));
  EXPECT_NEAR(Screened(1).ratio(), 1.14, 1e-6);
  EXPECT_EQ(Screened(2).output().state(), v1::OUTPUT_STATE_IDENTICAL);
  EXPECT_EQ(Screened(3).output().state(), v1::OUTPUT_STATE_DIFFERENT);
  EXPECT_FALSE(Screened(1, "last(int*, int, int)").has_ratio());
}

TEST_F(Screening, AContestDropsItsLosersAfterOneRound) {
  Screen({"add 1 100000", "add 1 120000", "add 1 80000", "add 1 95000", "add 1 80400"},
         "kernels { precision: 0.005 } contest: true");
  EXPECT_THAT(VariantsByProcess(), ElementsAre(ElementsAre(0, 1, 2, 3, 4), ElementsAre(0, 2, 4)));
  EXPECT_NEAR(Screened(2).ratio(), 0.8, 1e-6);
}

TEST_F(Screening, ABuildThatFaultsIsBrokenAndTheOthersAreStillTimed) {
  Screen({"add 1 100000", "fault 0 100000", "add 1 90000"}, "kernels { precision: 0.02 }");
  EXPECT_EQ(Screened(1).verdict(), v1::VERDICT_BROKEN);
  EXPECT_NEAR(Screened(2).ratio(), 0.9, 1e-6);
}

TEST_F(Screening, WithoutAPrecisionOnlyOutputsAreCompared) {
  Screen({"add 1 100000", "add 2 100000"}, "kernels {}");
  EXPECT_EQ(Screened(1).output().state(), v1::OUTPUT_STATE_DIFFERENT);
  EXPECT_FALSE(Screened(1).has_ratio());
}

class Capturing : public testing::Test {
 protected:
  // Saves the third launch of a kernel that adds to 2,000 ints, and replays it from disk.
  Exit CaptureAndReplay(const std::string& candidate, const std::string& tracker) {
    const fs::path& folder = folder_.path();
    for (const auto& [name, kernel] : std::map<std::string, std::string>{
             {"base", "add 1 100000"}, {"candidate", candidate}, {"tracker", "track 0 100000"}})
      Must(WriteFile(folder / name, "step " + kernel));
    const BuildPlan build{.name = "step", .cubin = folder / "base", .globals = {"bias"}};
    const KernelPlan kernel{
        .name = "step",
        .parameters = {{0, 8, true, false, "i32"}, {8, 4}, {12, 4}},
        .globals = {{"bias", true}},
        .builds = {build, build},
        .launches = {{.shape = {1, 1, 1, 32, 1, 1, 0}, .ordinal = 2, .expected_ns = 1e5}},
        .capture = {folder, tracker.empty() ? "" : folder / tracker}};
    Must(WriteFile(folder / "plan", PlanToJson({.kernels = {kernel}, .max_wait_seconds = 60})));
    Must(MakeFolder(folder / "trace"));
    const Environment driver = {{"LD_LIBRARY_PATH", fake_cuda::DriverLibrary().parent_path()}};
    Environment traced = driver;
    v1::Inventory inventory;
    inventory.mutable_driver()->set_cuda_version("13.0");
    inventory.add_toolkits()->set_cupti_path(fake_cuda::CuptiLibrary());
    inventory.mutable_toolkits(0)->add_archs("sm_90");
    EnableTracer(inventory, Proto<v1::Gpu>("arch: 'sm_90'"), folder / "trace", traced);
    traced[kTracerPlanVariable] = folder / "plan";
    Must(warpwatch::Run({{fake_cuda::CudaProgram(), "init", "create-context", "module base",
                          "allocate other 1000000", "allocate data 1000000", "set-global bias 10",
                          "run step data count=5 elements=2000"},
                         folder,
                         traced}));
    Must(WriteFile(folder / "launch.txt", Must(ReadFile(folder / "launch.txt")) +
                                              "build base base step bias\n"
                                              "build candidate candidate step bias\n"));
    return Must(warpwatch::Run({{HelperPath("warpwatch-replay")}, folder, driver}));
  }

  std::int64_t SavedBytes() const { return SizeOfFile(folder_.path() / "memory.bin"); }

  const ScratchFolder folder_ = FolderWith();
};

TEST_F(Capturing, KeepsOnlyThePagesThatWereReadAndShowsTheWrongValues) {
  const Exit exit = CaptureAndReplay("add 2 100000", "tracker");
  EXPECT_EQ(exit.status, 0);
  EXPECT_THAT(exit.output, AllOf(HasSubstr("differs from the base build's in 2000 elements"),
                                 HasSubstr("argument 1, i32 element 0: 34 and not 33")));
  EXPECT_LT(SavedBytes(), 4 * 4096);
}

TEST_F(Capturing, KeepsEverythingWithoutATrackerAndShowsTheSlowdown) {
  const Exit exit = CaptureAndReplay("add 1 114000", /*tracker=*/"");
  EXPECT_THAT(exit.output, AllOf(HasSubstr("base 100.0 us, candidate 114.0 us: +14.0%"),
                                 HasSubstr("equals the base build's")));
  EXPECT_GT(SavedBytes(), 2'000'000);
  EXPECT_THAT(Must(ReadFile(folder_.path() / "launch.txt")), HasSubstr("\nuntracked\n"));
}

}  // namespace
}  // namespace warpwatch
