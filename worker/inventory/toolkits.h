// The CUDA toolkits on this machine.
#pragma once

#include <string>

#include "lib/files/files.h"
#include "warpwatch/v1/inventory.pb.h"

namespace warpwatch {

// Adds the toolkits in $WARPWATCH_TOOLKITS, under `home`, on PATH and in /usr/local/cuda*, oldest
// first. If two have the same version, the one found first is used, unless the one under
// `home` has all its parts and more.
void FindToolkits(const fs::path& home, v1::Inventory& inventory);

// The CUPTI library that suits the inventory's driver and a GPU of `arch`; empty if no toolkit has
// one.
std::string ChooseCupti(const v1::Inventory& inventory, const std::string& arch);

// The path of Nsight Compute's ncu: on PATH, in one of the inventory's toolkits, or where NVIDIA's
// packages put it. Empty if there is none.
std::string FindProfiler(const v1::Inventory& inventory);

}  // namespace warpwatch
