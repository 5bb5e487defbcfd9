// Chooses which of a kernel's launches to replay, from their durations in a whole run.
#pragma once

#include <vector>

#include "worker/run/trace.h"

namespace warpwatch {

struct ChosenLaunch {
  // Its sample, ordinal, weight_ns, whole_ns and only_first are set.
  v1::ReplayedLaunch launch;
  // Whether it is the kernel's first launch.
  bool is_first = false;
};

// `samples` are the positions in `guide.samples` of one kernel's samples. Launches are grouped by
// shape and duration, and an early launch of each group stands for all of it; each round takes
// another. Of many groups, a few are drawn in proportion to their time.
//
// The first round also has the kernel's first launch, which is not timed if it stands for nothing.
// The result is empty if too much of the kernel's time is in launches that cannot be stopped at.
std::vector<ChosenLaunch> ChooseLaunches(const Trace& guide, const std::vector<int>& samples,
                                         int round);

}  // namespace warpwatch
