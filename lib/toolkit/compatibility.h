// Finds NVIDIA's forward-compatibility driver packages on disk.
#pragma once

#include <optional>

#include "lib/files/files.h"
#include "warpwatch/v1/inventory.pb.h"

namespace warpwatch {

// The version and library folder of the package at `place`, which is its root or library folder.
std::optional<v1::Driver> FindCompatibilityDriver(const fs::path& place);

}  // namespace warpwatch
