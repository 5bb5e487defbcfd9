// Starts investigations and advances them in the database.
#pragma once

#include "server/store/database.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

// Returns the investigation's number.
absl::StatusOr<std::int64_t> StartInvestigation(Database& database,
                                                const v1::StartInvestigationRequest& request);

// Plans the next steps of each investigation whose steps have all ended. Several servers may do so
// at once.
absl::Status AdvanceInvestigations(Database& database);

}  // namespace warpwatch
