// What a night's job adds to the history.
#pragma once

#include "server/store/jobs.h"
#include "warpwatch/v1/history_service.pb.h"
#include "warpwatch/v1/sweep_service.pb.h"

namespace warpwatch {

// One reading for each benchmark and lane that worked and took effect, or was broken. It also
// updates the night's counts, and adds to `not_covered` why the other benchmarks have no reading.
std::vector<v1::Reading> ReadingsOf(const StoredJob& job, v1::Night& night);

}  // namespace warpwatch
