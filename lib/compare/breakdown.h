// Says what accounts for a slowdown, from Nsight Compute's counters of one launch on each side.
//
// A launch's active cycles are its instructions, times the cycles that a warp spends on each,
// divided by the warps that are resident. That is how the counters are defined, and no model, so
// the change in time splits into those three factors and a rest.
#pragma once

#include "warpwatch/v1/code.pb.h"
#include "warpwatch/v1/profile.pb.h"

namespace warpwatch {

struct ProfiledSide {
  const v1::KernelProfile* profile = nullptr;
  // It may be null. It gives source lines only if its machine code is what was profiled.
  const v1::KernelListing* listing = nullptr;
};

// `ratio` is the slowdown that is to be explained.
v1::Breakdown BreakDown(const ProfiledSide& base, const ProfiledSide& candidate, double ratio);

}  // namespace warpwatch
