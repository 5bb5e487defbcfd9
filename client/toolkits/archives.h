// Toolkits from NVIDIA's redistributable archives.
#pragma once

#include "client/toolkits/mirror.h"
#include "client/toolkits/request.h"

namespace warpwatch {

// An archive is unpacked only if its SHA-256 matches the one in the release's manifest.
absl::Status InstallFromArchives(const Mirror& mirror, const ToolkitRequest& request);

}  // namespace warpwatch
