#include "worker/run/health.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

class Health : public testing::Test, public Gpus {
 protected:
  void Describe(v1::Inventory&) override {}
  absl::StatusOr<std::string> ProbeDriver(const fs::path&) override { return ""; }
  absl::Status ProbeGpu(const std::string&) override { return absl::OkStatus(); }
  v1::GpuState StateOf(const std::string&) override { return state_; }
  bool IsBusy(const std::string&) override { return is_busy_; }
  int CountProcesses(const std::string&) override {
    const int count = other_processes_;
    if (others_are_leaving_ && count > 0) --other_processes_;
    return count;
  }
  absl::StatusOr<Exit> RunOnGpu(const Command&, const std::stop_token&) override { return Exit(); }

  // Monitors one process, and returns why it was discarded, or "" if it was kept.
  std::string DiscardReason(const std::function<void()>& during_run = [] {}) {
    v1::ProcessRecord process;
    monitor_.Monitor(process, during_run);
    return process.discard_reason();
  }

  Strings FindingKinds() const {
    v1::RunResult result;
    monitor_.AddFindings(result);
    Strings kinds;
    for (const v1::Finding& finding : result.findings()) kinds.push_back(finding.kind());
    return kinds;
  }

  v1::GpuState state_ = Proto<v1::GpuState>("sm_clock_mhz: 1980");
  int other_processes_ = 0;
  bool others_are_leaving_ = false;
  bool is_busy_ = false;
  HostLoad load_;
  Attempt attempt_{"token"};
  HealthMonitor monitor_{*this, "GPU", attempt_, absl::Milliseconds(500)};
};

TEST_F(Health, SaysThatTheGpuWasBusyBeforeOrAfterThoughNoProcessIsListed) {
  EXPECT_EQ(DiscardReason([&] { is_busy_ = true; }), "");
  EXPECT_THAT(FindingKinds(), ElementsAre("shared_gpu"));
  is_busy_ = false;
  EXPECT_THAT(FindingKinds(), IsEmpty());
}

TEST_F(Health, RemembersThatTheGpuWasBusyAtTheStart) {
  is_busy_ = true;
  EXPECT_EQ(DiscardReason([&] { is_busy_ = false; }), "");
  EXPECT_THAT(FindingKinds(), ElementsAre("shared_gpu"));
}

TEST_F(Health, WaitsForAnotherProgramToLeave) {
  other_processes_ = 2;
  others_are_leaving_ = true;
  EXPECT_EQ(DiscardReason(), "");
  EXPECT_THAT(FindingKinds(), IsEmpty());
}

TEST_F(Health, DiscardsAProcessWhenAnotherProgramStartsAndReportsOneThatStays) {
  EXPECT_EQ(DiscardReason([&] { other_processes_ = 1; }), "another program started on the GPU");
  EXPECT_EQ(DiscardReason(), "");
  EXPECT_THAT(FindingKinds(), Contains("shared_gpu"));
}

TEST_F(Health, DiscardsAClockChangeAndReportsPersistentThrottling) {
  EXPECT_EQ(DiscardReason(), "");
  state_.set_sm_clock_mhz(1500);
  EXPECT_EQ(DiscardReason(), "the GPU's clock was 1500 MHz and not 1980");
  state_.set_throttled(true);
  while (!DiscardReason().empty()) continue;
  EXPECT_THAT(FindingKinds(), ElementsAre("throttled", "clock_change", "discarded"));
}

TEST_F(Health, ReportsBuildsThatOutlastTheWait) {
  const ScopedIncrement build(load_.builds);
  EXPECT_EQ(DiscardReason(), "");
  EXPECT_THAT(FindingKinds(), IsEmpty());
  monitor_.KeepHostQuiet(load_);
  EXPECT_EQ(load_.host_timed_runs, 1);
  EXPECT_EQ(DiscardReason(), "");
  EXPECT_THAT(FindingKinds(), ElementsAre("busy_host"));
}

}  // namespace
}  // namespace warpwatch
