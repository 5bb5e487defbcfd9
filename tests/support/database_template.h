// Creating and migrating a database takes longer than most tests, so it is done once and copied.
#pragma once

#include "lib/files/files.h"

namespace warpwatch {

// Where a test or a benchmark gets its database from.
enum class DatabaseOrigin {
  kTemplate,
  // It is created and migrated as a user's is, and syncs to disk.
  kFresh,
};

// Makes `data` a migrated PostgreSQL data folder that never calls fsync. Such a database survives
// the death of any process, though not that of the machine.
void CopyDatabaseTemplate(const fs::path& data);

}  // namespace warpwatch
