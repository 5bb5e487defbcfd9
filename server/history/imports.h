// Imports other tools' results into the history. The regressions found in them depend only on what
// has been imported, and not on the order of the imports.
#pragma once

#include "server/access/gate.h"
#include "server/store/database.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {

absl::StatusOr<v1::ImportResultsResponse> ImportResults(Database& database,
                                                        const v1::ImportResultsRequest& request,
                                                        const Caller& caller,
                                                        const std::string& web_url);

}  // namespace warpwatch
