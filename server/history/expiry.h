#pragma once

#include "server/store/database.h"

namespace warpwatch {

// Reduces each job that is older than `keep` to its report. Then deletes the blobs that are no
// longer used, and the workers that have long been offline.
absl::Status Expire(Database& database, absl::Duration keep);

}  // namespace warpwatch
