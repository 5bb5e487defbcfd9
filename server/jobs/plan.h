#pragma once

#include "server/jobs/matching.h"

namespace warpwatch {

// Checks a request and resolves it into exact builds and runs. It uses no database.
absl::StatusOr<v1::JobPlan> PlanJob(const v1::JobRequest& request, const Fleet& fleet);

}  // namespace warpwatch
