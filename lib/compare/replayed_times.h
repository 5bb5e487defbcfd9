// Estimates changes in time from replayed launches, and decides whether they can stand for the
// program's own launches. docs/replay.md describes the rules.
#pragma once

#include <span>

#include "lib/compare/replayed_launches.h"
#include "lib/compare/series.h"
#include "lib/stats/interval.h"

namespace warpwatch {

struct ReplayedKernel {
  // If this is set, the kernel must be timed by whole runs, and the other fields mean nothing.
  std::optional<Obstacle> obstacle;
  // An index into RunResult.kernel_names.
  std::uint32_t kernel = 0;
  Estimate estimate;
  // The number of replay processes behind the estimate.
  std::size_t processes = 0;
  // By serialized launch shape.
  std::map<std::string, Estimate> shapes;

  // No value if no launch of that shape was replayed.
  std::optional<Estimate> EstimateAt(const v1::LaunchShape& shape) const;
};

// Has an entry for each of `whole_runs`' kernels that both sides launched. It is empty if the run
// did not time by replay.
std::map<std::string, ReplayedKernel> GatherReplays(
    const TimedVariant& base, const TimedVariant& candidate,
    const std::map<std::string, KernelSeries>& whole_runs);

// For a variant that has no whole run. If there is only one replay, the interval covers only the
// variation between its loads.
ReplayedKernel AssessWithoutWholeRuns(const std::string& name, const KernelReplays& kernel);

struct ReplayedPart {
  double base_ns = 0;
  Estimate estimate;
};

// The change in the sum of some replayed kernels' times and of `rest`, which is from whole runs.
Estimate EstimateTotal(std::span<const ReplayedPart> replayed, const Series& rest);

}  // namespace warpwatch
