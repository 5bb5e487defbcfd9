// The durations of the launches that a replay makes, from CUPTI's activity records.
#pragma once

#include <map>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "worker/replayer/helper_kernels.h"
#include "worker/tracer/cupti_api.h"

namespace warpwatch {

class Durations {
 public:
  void Add(const KernelRecord& kernel) {
    if (kernel.name == nullptr || std::string_view(kernel.name).starts_with(kHelperPrefix)) return;
    const std::lock_guard lock(mutex_);
    // Between replays, only the program's own launches arrive, and they are not needed.
    if (by_start_.size() == kMaxKept) by_start_.clear();
    if (kernel.end > kernel.start)
      by_start_[kernel.start] = static_cast<double>(kernel.end - kernel.start);
  }

  // The durations since the last call in nanoseconds, in order. The GPU must be idle, so that CUPTI
  // has completed all records.
  std::vector<double> Take() {
    Cupti().flush_all(/*flag=*/0);
    const std::lock_guard lock(mutex_);
    std::vector<double> durations;
    for (const auto& [start, ns] : std::exchange(by_start_, {})) durations.push_back(ns);
    return durations;
  }

 private:
  static constexpr std::size_t kMaxKept = 1000;

  std::mutex mutex_;
  std::map<std::uint64_t, double> by_start_;
};

}  // namespace warpwatch
