// An investigation, as a plain function from its results so far to its next steps.
#pragma once

#include <span>
#include <vector>

#include "server/explain/lab.h"

namespace warpwatch {

// The outcome of one pass over the steps that have ended.
struct Turn {
  // Only its kernels, tuning, notes and GPU time are set.
  v1::GetInvestigationResponse report;
  // If there are none, the investigation has ended.
  std::vector<WantedStep> wanted;
};

Turn Investigate(const v1::Case& investigation, std::span<const EndedStep> steps);

}  // namespace warpwatch
