// What an inquiry has to work with besides ordinary builds and runs.
#pragma once

#include "server/jobs/matching.h"
#include "server/store/jobs.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

// Sets the inquiry's guide, launches, has_settings and has_profiler. Its other fields must be set.
void AddMeans(const StoredJob& job, const v1::PlannedComparison& planned, const Fleet& fleet,
              v1::Inquiry& inquiry);

}  // namespace warpwatch
