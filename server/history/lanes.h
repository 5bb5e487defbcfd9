// Resolves a sweep's selectors against tonight's fleet. It uses no database.
#pragma once

#include <absl/time/time.h>

#include "server/jobs/matching.h"
#include "warpwatch/v1/sweep_service.pb.h"

namespace warpwatch {

absl::Status ValidateSweep(const v1::Sweep& sweep);

// The workers that still count as part of the fleet: those seen within a week.
Fleet Remembered(Fleet fleet, absl::Time now);

struct NightPlan {
  // One for each GPU model, with a variant for each lane, labelled with the lane's name.
  std::vector<v1::JobRequest> requests;
  Strings not_covered;
};

NightPlan PlanNight(const v1::Sweep& sweep, const Fleet& fleet);

}  // namespace warpwatch
