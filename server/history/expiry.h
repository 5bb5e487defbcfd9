#pragma once

#include "server/store/database.h"
#include "warpwatch/v1/admin_service.pb.h"

namespace warpwatch {

// Reduces each job that is older than `keep` to its report. Then deletes the blobs that are no
// longer used, and the workers that have long been offline.
absl::Status Expire(Database& database, absl::Duration keep);

// Does the same on request, sooner if it says so, and gives the space back to the file system.
absl::StatusOr<v1::CollectGarbageResponse> CollectGarbage(Database& database,
                                                          const v1::CollectGarbageRequest& request,
                                                          absl::Duration keep);

}  // namespace warpwatch
