// Brings the database's schema up to date.
#pragma once

#include "server/store/database.h"

namespace warpwatch {

// Applies the built-in migrations/*.sql that the database lacks, in one transaction. Several
// servers may call this at the same time. FAILED_PRECONDITION if the database is newer than this
// program.
absl::Status Migrate(Database& database);

}  // namespace warpwatch
