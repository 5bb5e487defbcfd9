#include "worker/run/health.h"

#include <absl/time/clock.h>

#include <set>
#include <thread>

#include "lib/compare/finding_kinds.h"
#include "lib/stats/interval.h"
#include "worker/task/retry.h"

namespace warpwatch {
namespace {

constexpr absl::Duration kSampleInterval = absl::Milliseconds(200);
// After this many discards the disturbance is taken to be permanent, and processes are kept.
constexpr int kMaxDiscards = 4;
constexpr int kMaxExcusedFailuresOfVariant = 2;
// Relative changes of the SM clock. Smaller changes are normal, because boost clocks vary.
constexpr double kReportedClockChange = 0.01;
constexpr double kDiscardedClockChange = 0.03;

// Keeps the sample with the highest SM clock, and any throttling that any sample showed.
void MergeGpuState(const v1::GpuState& seen, v1::GpuState& state) {
  const bool throttled = state.throttled() || seen.throttled();
  const bool at_power_limit = state.at_power_limit() || seen.at_power_limit();
  if (seen.sm_clock_mhz() >= state.sm_clock_mhz()) state = seen;
  state.set_throttled(throttled);
  state.set_at_power_limit(at_power_limit);
}

}  // namespace

void HealthMonitor::KeepHostQuiet(HostLoad& load) {
  load_ = &load;
  if (!host_timed_run_) host_timed_run_.emplace(load.host_timed_runs);
}

void HealthMonitor::WaitUntilIdle() {
  const std::stop_token stop = attempt_.stop_token();
  if (!other_processes_) {
    other_processes_ = gpus_.CountProcesses(uuid_);
    began_busy_ = other_processes_ == 0 && gpus_.IsBusy(uuid_);
  }
  while ((*other_processes_ > 0 || HostIsBuilding()) && wait_left_ > absl::ZeroDuration() &&
         !stop.stop_requested()) {
    attempt_.SetProgress(*other_processes_ > 0 ? "waiting for other programs to leave the GPU"
                                               : "waiting for builds to finish");
    InterruptibleSleep(stop, kSampleInterval);
    wait_left_ -= kSampleInterval;
    other_processes_ = gpus_.CountProcesses(uuid_);
  }
  if (*other_processes_ > 0) {
    findings_[FindingKind::kSharedGpu] = fmt::format(
        "the GPU was shared with {} of other programs, which may have changed the times",
        Count(*other_processes_, "process"));
  }
  if (HostIsBuilding())
    findings_[FindingKind::kBusyHost] =
        "builds ran on the host at the same time, which may have changed its metrics";
}

void HealthMonitor::Monitor(v1::ProcessRecord& process, const std::function<void()>& run) {
  WaitUntilIdle();
  v1::GpuState state;
  {
    const std::jthread sampler([&](const std::stop_token& stop) {
      while (true) {
        InterruptibleSleep(stop, kSampleInterval);
        if (stop.stop_requested()) return;
        MergeGpuState(gpus_.StateOf(uuid_), state);
      }
    });
    run();
  }
  MergeGpuState(gpus_.StateOf(uuid_), state);
  *process.mutable_gpu_state() = state;
  was_shared_ = *other_processes_ > 0;
  other_processes_ = gpus_.CountProcesses(uuid_);
  const std::string disturbance = DescribeDisturbance(process);
  if (!disturbance.empty() && discards_ < kMaxDiscards) {
    ++discards_;
    process.set_discard_reason(disturbance);
    return;
  }
  if (state.has_sm_clock_mhz()) clocks_[process.variant()].push_back(state.sm_clock_mhz());
  if (state.throttled())
    findings_[FindingKind::kThrottled] = "the GPU was throttled by heat or a power brake";
  if (state.at_power_limit()) {
    findings_[FindingKind::kPowerLimit] =
        "the GPU reached its power limit, so its clock depended on the workload";
  }
}

absl::StatusOr<bool> HealthMonitor::ExcuseFailure(const Trace& trace, v1::ProcessRecord& process) {
  // A kernel's fault is its own, and repeating the process could hide a rare one.
  if (trace.fault) return false;
  const bool shared = was_shared_ || *other_processes_ > 0;
  const bool denied = trace.gpu_unavailable || (shared && trace.out_of_memory);
  const bool other_program_started = shared && !was_shared_;
  const bool no_sign_of_kernels = shared && trace.samples.empty();
  if (!denied && !other_program_started && !no_sign_of_kernels) return false;

  int& excused = excused_failures_[process.variant()];
  if (excused == kMaxExcusedFailuresOfVariant) {
    if (!denied && gpus_.ProbeGpu(uuid_).ok()) return false;
    return Failure(
        "the benchmark could not get the GPU or enough of its memory in {} tries; "
        "nvidia-smi shows which programs are using it, and its compute mode",
        excused + 1);
  }
  ++excused;
  if (process.discard_reason().empty()) {
    // Monitor took the process for one that counts.
    ++discards_;
    if (process.gpu_state().has_sm_clock_mhz()) clocks_[process.variant()].pop_back();
  }
  process.set_discard_reason("it failed, and another program may have kept it off the GPU");
  return true;
}

std::string HealthMonitor::DescribeDisturbance(const v1::ProcessRecord& process) {
  if (*other_processes_ > 0 && !was_shared_) return "another program started on the GPU";
  const v1::GpuState& state = process.gpu_state();
  if (state.throttled()) return "the GPU was throttled";
  const double usual = Median(clocks_[process.variant()]);
  if (usual == 0 || std::abs(state.sm_clock_mhz() / usual - 1) <= kDiscardedClockChange) return "";
  return fmt::format("the GPU's clock was {} MHz and not {:.0f}", state.sm_clock_mhz(), usual);
}

void HealthMonitor::AddFindings(v1::RunResult& result) const {
  for (const auto& [kind, text] : findings_) *result.add_findings() = MakeFinding(kind, text);
  if (!findings_.contains(FindingKind::kSharedGpu) &&
      (began_busy_ || (other_processes_ == 0 && gpus_.IsBusy(uuid_)))) {
    *result.add_findings() =
        MakeFinding(FindingKind::kSharedGpu,
                    "the GPU was busy with other work, such as graphics or another container's "
                    "program, which may have changed the times");
  }
  std::set<double> clocks;
  for (const auto& [variant, seen] : clocks_) clocks.insert(seen.begin(), seen.end());
  const double min_mhz = clocks.empty() ? 0 : *clocks.begin();
  const double max_mhz = clocks.empty() ? 0 : *clocks.rbegin();
  if (max_mhz > (1 + kReportedClockChange) * min_mhz) {
    *result.add_findings() =
        MakeFinding(FindingKind::kClockChange,
                    fmt::format("the GPU's clock varied from {} to {} MHz between processes",
                                min_mhz, max_mhz));
  }
  if (discards_ == 0) return;
  *result.add_findings() = MakeFinding(
      FindingKind::kDiscarded,
      fmt::format("{} had to be run again after a disturbance; `warpwatch logs` shows the cause",
                  Count(discards_, "process")));
}

}  // namespace warpwatch
