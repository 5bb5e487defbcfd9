// Watches for conditions that would distort a measurement: other programs on the GPU, builds on the
// host, throttling and clock changes.
#pragma once

#include <absl/time/time.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lib/compare/finding_kinds.h"
#include "worker/inventory/gpus.h"
#include "worker/run/trace.h"
#include "worker/task/attempt.h"
#include "worker/task/host_load.h"

namespace warpwatch {

class HealthMonitor {
 public:
  // `max_wait` limits the total time spent waiting for other programs and builds to end.
  HealthMonitor(Gpus& gpus, std::string uuid, Attempt& attempt, absl::Duration max_wait)
      : gpus_(gpus), uuid_(std::move(uuid)), attempt_(attempt), wait_left_(max_wait) {}

  // From now on, keeps new builds from starting and waits for those in progress. This is only for a
  // benchmark that is timed on the host, because builds do not affect kernel times.
  void KeepHostQuiet(HostLoad& load);

  // Waits for the machine to be idle, calls `run`, and records the GPU's state in `process`. A
  // disturbed process gets a discard reason, so that the caller repeats it. A disturbance that
  // persists becomes a finding instead.
  void Monitor(v1::ProcessRecord& process, const std::function<void()>& run);

  // Call this if the process that was just monitored has failed. If another program may have kept
  // it off the GPU, this gives it a discard reason and returns true, so that the caller repeats it.
  // If a variant is still kept off after that, the error is the farm's and not the variant's.
  absl::StatusOr<bool> ExcuseFailure(const Trace& trace, v1::ProcessRecord& process);

  void AddFindings(v1::RunResult& result) const;

 private:
  bool HostIsBuilding() const { return load_ != nullptr && load_->builds > 0; }
  void WaitUntilIdle();
  // Returns "" if the process was not disturbed.
  std::string DescribeDisturbance(const v1::ProcessRecord& process);

  Gpus& gpus_;
  const std::string uuid_;
  // These two are set by KeepHostQuiet.
  const HostLoad* load_ = nullptr;
  std::optional<ScopedIncrement> host_timed_run_;
  Attempt& attempt_;
  absl::Duration wait_left_;
  // The latest count of other programs' processes on the GPU.
  std::optional<int> other_processes_;
  // Whether other programs were on the GPU when the last process started.
  bool was_shared_ = false;
  // Whether the GPU was busy before the first process, although it listed no other.
  bool began_busy_ = false;
  int discards_ = 0;
  // For each variant, the number of failures that ExcuseFailure has excused.
  std::map<std::uint32_t, int> excused_failures_;
  // For each variant, the SM clock in MHz of each process that was kept.
  std::map<std::uint32_t, std::vector<double>> clocks_;
  // The text of each finding, by kind.
  std::map<FindingKind, std::string> findings_;
};

}  // namespace warpwatch
