// Builds the inventory that a worker registers with the server.
#pragma once

#include "worker/daemon/settings.h"
#include "worker/inventory/gpus.h"

namespace warpwatch {

// Finds the machine's toolkits, GPUs and drivers. If there is no sandbox, that is the first problem
// in the inventory.
v1::Inventory ScanMachine(const WorkerSettings& settings, Gpus& gpus);

// Whether too little is free for a build. That is one of the inventory's problems.
bool IsDiskFull(const fs::path& home);

v1::DiskUse MeasureDiskUse(const fs::path& home);

// The advice for a machine on which the sandbox does not work.
inline constexpr char kSandboxAdvice[] =
    "Install bubblewrap, and allow user namespaces: Ubuntu 24.04 needs an AppArmor profile for "
    "bwrap, and a container needs the options in docker-compose.yml.";

}  // namespace warpwatch
