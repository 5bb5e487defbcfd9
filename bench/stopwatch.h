// Wall-clock timing for the benchmarks.
#pragma once

#include <absl/time/clock.h>

#include <algorithm>
#include <functional>
#include <vector>

namespace warpwatch {

inline double SecondsOf(const std::function<void()>& work) {
  const absl::Time start = absl::Now();
  work();
  return absl::ToDoubleSeconds(absl::Now() - start);
}

// Calls `work` repeatedly, and returns the 95th percentile of its duration in milliseconds.
inline double P95Milliseconds(int calls, const std::function<void()>& work) {
  std::vector<double> seconds(calls);
  for (double& duration : seconds) duration = SecondsOf(work);
  std::ranges::sort(seconds);
  return 1000 * seconds[seconds.size() * 95 / 100];
}

}  // namespace warpwatch
