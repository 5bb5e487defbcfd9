#pragma once

#include "lib/status/status.h"
#include "warpwatch/v1/job.pb.h"

namespace warpwatch {

// Refuses a request that is malformed or past a limit. The command line checks most of this first,
// with better messages, but other callers of the API may not.
absl::Status Validate(const v1::JobRequest& request);

}  // namespace warpwatch
