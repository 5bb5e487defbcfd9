// A lane with a wrong output runs without failing. Its regression is therefore over only when the
// output has been compared again, and not on any night that the lane works.
#pragma once

#include "server/store/database.h"
#include "warpwatch/v1/comparison.pb.h"
#include "warpwatch/v1/history.pb.h"

namespace warpwatch {

// Compares the entry's lane with a lane of its job that works. It is empty if there is none.
absl::StatusOr<v1::Comparison> ComparisonOfLane(Database& database, const v1::Entry& entry);

// Whether `later` shows that no output is wrong which was wrong in `earlier`.
bool ClearsWrongOutputs(const v1::Comparison& earlier, const v1::Comparison& later);

}  // namespace warpwatch
