// Installs and removes CUDA toolkits on this machine.
#pragma once

#include <set>
#include "client/toolkits/request.h"
#include "warpwatch/v1/inventory.pb.h"

namespace warpwatch {

// Installs a toolkit under `home`, or adds missing libraries to an installed one. Also installs a
// host compiler if the toolkit supports none on this machine. `source` is "nvidia", or a URL or
// folder with NVIDIA's archives. If it is empty, conda-forge is used if it has the release and
// a conda tool exists. Workers never see a partly installed toolkit. The result is the copy that
// workers will use, which may be one that WARPWATCH_TOOLKITS names.
absl::StatusOr<v1::Toolkit> InstallToolkit(const std::string& version,
                                           const std::set<const CudaLibrary*>& libraries,
                                           const std::string& source, const fs::path& home);

// The toolkit of this version that InstallToolkit has put under `home`. It is an error if there is
// none, or more than one.
absl::StatusOr<v1::Toolkit> FindInstalledToolkit(const std::string& version, const fs::path& home);

// Deletes a toolkit that FindInstalledToolkit has found. Workers never see a part of it.
absl::Status UninstallToolkit(const v1::Toolkit& toolkit, const fs::path& home);

}  // namespace warpwatch
