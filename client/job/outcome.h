// The exit status of a job, as docs/command-line.md defines it.
#pragma once

#include <set>
#include <string>

#include "lib/compare/gates.h"
#include "lib/status/status.h"
#include "lib/text/text.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

inline constexpr int kExitRegression = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitFarmFailure = 3;

// Parses the values of --fail-on, which are verdicts, "high-risk" or "none". An empty list gives
// the default.
absl::StatusOr<FailOn> ParseFailOn(const Strings& words);

struct Outcome {
  int status = 0;
  // Set only for kExitBadInput and kExitFarmFailure.
  std::string reason;
};

Outcome OutcomeOf(const v1::GetReportResponse& report, const FailOn& fail_on);

}  // namespace warpwatch
