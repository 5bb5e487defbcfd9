// The `warpwatch-server init` command.
#pragma once

#include "lib/status/status.h"
#include "lib/text/text.h"

namespace warpwatch {

// Migrates the database, creates a certificate if one is requested and missing, and prints a new
// token. Returns the exit status.
absl::StatusOr<int> InitFarm(const Strings& arguments);

}  // namespace warpwatch
