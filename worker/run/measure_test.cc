#include "worker/run/measure.h"

#include "lib/blobs/digest.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

constexpr char kTimedTrace[] =
    "kernel\tk\t1\t1\t1\t1\t1\t1\t0\t8\t0\t1\t9\t9\t9\t9\t9\t9\nend\t0\n";

// Measures one variant for two rounds, on a GPU where each process does what the test says.
class Measuring : public testing::Test, public Gpus {
 protected:
  struct FakeProcess {
    int status = 0;
    std::string trace = kTimedTrace;
  };

  // `run` is given the number of each process, counted from 0.
  absl::StatusOr<v1::RunResult> MeasureWith(std::function<FakeProcess(int)> run) {
    run_ = std::move(run);
    // The snapshot and the artifact are the empty tree. It is in the cache, so no farm is called.
    Must(WriteFile(scratch_.path() / "blobs" / Digest(""), ""));
    const Connection farm("unix:" + (scratch_.path() / "unused").string(), "");
    const BlobCache blobs(farm, scratch_.path() / "blobs");
    const auto inventory = Proto<v1::Inventory>(R"(
        driver { version: '580.1' cuda_version: '13.0' }
        toolkits { version: '12.6.85' cupti_path: '/cuda/libcupti.so.2024.3.2' archs: 'sm_90' })");
    const Sandbox sandbox(task_folder_, {}, {});
    Attempt attempt("token");
    const auto spec = Proto<v1::RunSpec>(fmt::format(
        "effort {{ rounds: 2 }} variants {{ toolkit: '12.6.85' snapshot: '{0}' artifact: '{0}' }}",
        Digest("")));
    return Measure(spec, Proto<v1::Gpu>("arch: 'sm_90'"), *this,
                   {.farm = farm,
                    .blobs = blobs,
                    .inventory = inventory,
                    .load = load_,
                    .attempt = attempt,
                    .folder = task_folder_,
                    .inputs = scratch_.path() / "inputs",
                    .sandbox = sandbox});
  }

  void Describe(v1::Inventory&) override {}
  absl::StatusOr<std::string> ProbeDriver(const fs::path&) override { return ""; }
  absl::Status ProbeGpu(const std::string&) override { return probe_; }
  v1::GpuState StateOf(const std::string&) override { return {}; }
  bool IsBusy(const std::string&) override { return false; }
  int CountProcesses(const std::string&) override { return other_programs_; }
  absl::StatusOr<Exit> RunOnGpu(const Command&, const std::stop_token&) override {
    const FakeProcess process = run_(processes_++);
    if (!process.trace.empty()) Must(WriteFile(task_folder_ / "trace/trace", process.trace));
    return Exit{.status = process.status};
  }

  const ScratchFolder scratch_ = FolderWith();
  const fs::path task_folder_ = scratch_.path() / "task";
  std::function<FakeProcess(int)> run_;
  HostLoad load_;
  absl::Status probe_;
  int other_programs_ = 0;
  int processes_ = 0;
};

TEST_F(Measuring, RecordsTheCuptiThatTimedTheKernels) {
  const auto cupti_of = [&](const std::string& first_line) {
    const auto run = [&](int) { return FakeProcess{.trace = first_line + kTimedTrace}; };
    return Must(MeasureWith(run)).environment().cupti();
  };
  EXPECT_EQ(cupti_of(""), "libcupti.so.2024.3.2");
  EXPECT_EQ(cupti_of("rival\t/app/libcupti.so.2025.1.0\n"), "libcupti.so.2024.3.2");
  EXPECT_EQ(cupti_of("cupti\t/app/libcupti.so.2025.1.0\n"), "libcupti.so.2025.1.0");
}

TEST_F(Measuring, ARunThatFallsBackToWallTimeKeepsBuildsAway) {
  const ScopedIncrement build(load_.builds);
  std::vector<int> host_timed_runs;
  const v1::RunResult result = Must(MeasureWith([&](int number) {
    host_timed_runs.push_back(load_.host_timed_runs);
    return FakeProcess{.trace = number == 0 ? "begin\n" : ""};
  }));
  EXPECT_THAT(host_timed_runs, ElementsAre(0, 1, 1));
  EXPECT_EQ(load_.host_timed_runs, 0);
  EXPECT_EQ(std::ranges::count(result.findings(), "busy_host", &v1::Finding::kind), 1);
  EXPECT_EQ(result.environment().cupti(), "");
}

TEST_F(Measuring, AProcessThatAnotherProgramKeptOffTheGpuIsRunAgain) {
  // The other program is seen after the process, or is known only from the error that it caused.
  // The last program ignores that error.
  for (const FakeProcess& kept_off : {FakeProcess{1, ""}, FakeProcess{1, "denied\t46\n"},
                                      FakeProcess{0, "denied\t46\nend\t0\n"}}) {
    processes_ = 0;
    const v1::RunResult result = Must(MeasureWith([&](int number) {
      other_programs_ = number == 0 && kept_off.trace.empty() ? 1 : 0;
      return number == 0 ? kept_off : FakeProcess();
    }));
    EXPECT_EQ(result.variants(0).outcome(), v1::RUN_OUTCOME_MEASURED) << kept_off.trace;
    EXPECT_EQ(result.variants(0).reason(), "");
    EXPECT_THAT(result.processes(0).discard_reason(), HasSubstr("kept it off the GPU"));
    EXPECT_EQ(result.findings().rbegin()->kind(), "discarded");
    // A short process is repeated untraced once, for its wall time.
    EXPECT_EQ(std::ranges::count(result.processes(), false, &v1::ProcessRecord::untraced), 3);
  }
}

TEST_F(Measuring, AVariantThatIsKeptOffForGoodIsAnErrorOfTheFarm) {
  other_programs_ = 1;
  EXPECT_THAT(ErrorOf(MeasureWith([](int) { return FakeProcess{1, "denied\t2\nend\t0\n"}; })),
              HasSubstr("could not get the GPU"));
  probe_ = Failure("CUDA error 46");
  EXPECT_THAT(ErrorOf(MeasureWith([](int) { return FakeProcess{1, ""}; })),
              HasSubstr("could not get the GPU"));
}

TEST_F(Measuring, AProgramsOwnFailureIsBrokenEvenOnASharedGpu) {
  const auto tries_until_broken = [&](const FakeProcess& failing) {
    const v1::RunResult result = Must(MeasureWith([&](int) { return failing; }));
    EXPECT_EQ(result.variants(0).outcome(), v1::RUN_OUTCOME_BROKEN) << failing.trace;
    return result.processes_size();
  };
  EXPECT_EQ(tries_until_broken({1, "denied\t2\nend\t0\n"}), 1);
  other_programs_ = 1;
  EXPECT_EQ(tries_until_broken({1, kTimedTrace}), 1);
  EXPECT_EQ(tries_until_broken({0, "fault\t700\nend\t0\n"}), 1);
  EXPECT_EQ(tries_until_broken({1, ""}), 3);
}

}  // namespace
}  // namespace warpwatch
