// Compares two moments of the history, such as two toolkits or two dates. Nothing is run.
#pragma once

#include "server/store/series.h"

namespace warpwatch {

absl::StatusOr<v1::CompareHistoryResponse> CompareHistory(Database& database,
                                                          const v1::CompareHistoryRequest& request);

}  // namespace warpwatch
