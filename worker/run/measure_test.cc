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
        toolkits { version: '12.6.85' cupti_path: '/cuda/libcupti.so.2024.3.2' })");
    const Sandbox sandbox(task_folder_, {}, {});
    Attempt attempt("token");
    const auto spec = Proto<v1::RunSpec>(fmt::format(
        "effort {{ rounds: 2 }} variants {{ toolkit: '12.6.85' snapshot: '{0}' artifact: '{0}' }}",
        Digest("")));
    return Measure(spec, {}, *this,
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

}  // namespace
}  // namespace warpwatch
