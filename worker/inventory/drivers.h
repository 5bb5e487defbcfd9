// The forward-compatibility packages on this machine: newer user-mode drivers, which data-centre
// GPUs run over an older kernel module.
#pragma once

#include <string>

#include "lib/files/files.h"
#include "warpwatch/v1/inventory.pb.h"
#include "worker/inventory/gpus.h"

namespace warpwatch {

// Adds the packages that work on the inventory's GPUs, oldest first. A package under `home` that
// does not work is reported as a problem.
void FindDrivers(const fs::path& home, Gpus& gpus, v1::Inventory& inventory);

// `wanted` is a version or a prefix of one, such as "595". Returns the installed driver if `wanted`
// is empty or matches it, otherwise the newest matching package, or null if none matches.
const v1::Driver* ChooseDriver(const v1::Inventory& inventory, const std::string& wanted);

}  // namespace warpwatch
