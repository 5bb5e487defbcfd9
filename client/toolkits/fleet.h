// Installs toolkits on all of a farm's workers.
#pragma once

#include <set>

#include "lib/rpc/connection.h"
#include "lib/toolkit/libraries.h"
#include "warpwatch/v1/cli.pb.h"

namespace warpwatch {

// Orders every worker to install the toolkits, and waits for those that are online. An error names
// the workers that failed. An offline worker installs the toolkits when it reconnects.
absl::StatusOr<v1::ToolkitList> InstallOnFleet(const Connection& farm, const Strings& versions,
                                               const std::set<const CudaLibrary*>& libraries);

}  // namespace warpwatch
