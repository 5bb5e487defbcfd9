// Toolkits and host compilers from conda-forge.
#pragma once

#include <optional>

#include "client/toolkits/request.h"

namespace warpwatch {

// Returns the path of micromamba, mamba or conda, in that order of preference.
std::optional<fs::path> FindConda();

// Only the compiler and runtime are required. Other unavailable packages are reported and skipped.
absl::Status InstallWithConda(const fs::path& conda, const ToolkitRequest& request);

// Installs a major version of GCC, with a sysroot that is old enough for every toolkit.
absl::Status InstallHostCompiler(const fs::path& conda, const std::string& gcc,
                                 const fs::path& home);

// Installs a forward-compatibility package, given a CUDA version or a driver version.
absl::Status InstallCompatibilityDriver(const fs::path& conda, const std::string& version,
                                        const fs::path& root);

}  // namespace warpwatch
