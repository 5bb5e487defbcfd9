#include "client/toolkits/install.h"

#include <optional>
#include <set>
#include "client/console/console.h"
#include "client/toolkits/archives.h"
#include "client/toolkits/conda.h"
#include "lib/files/locations.h"
#include "lib/text/version.h"
#include "lib/toolkit/probe.h"

namespace warpwatch {
namespace {

std::optional<v1::Toolkit> FindInstalled(const std::string& version, const fs::path& home) {
  std::optional<v1::Toolkit> newest;
  for (const fs::path& root : ListFolder(ToolkitsFolder(home))) {
    if (IsFile(UnfinishedMarker(root)) || !IsProgram(root / "bin/nvcc")) continue;
    const auto toolkit = ProbeToolkit(root / "bin/nvcc", /*compilers=*/{}, home);
    if (!toolkit.ok()) continue;
    if (!VersionCovers(version, toolkit->version()) && root.filename() != version) continue;
    if (!newest || OlderVersion()(newest->version(), toolkit->version())) newest = *toolkit;
  }
  return newest;
}

absl::Status FetchToolkit(const ToolkitRequest& request, const std::string& source) {
  const std::optional<fs::path> conda = FindConda();
  // An installed toolkit is always extended from the source that it came from.
  const bool from_conda = IsFolder(request.root) ? IsFolder(request.root / "conda-meta")
                                                 : source.empty() && conda.has_value();
  if (!from_conda) {
    const bool from_nvidia = source.empty() || Lower(source) == "nvidia";
    return InstallFromArchives(Mirror(from_nvidia ? kNvidiaArchives : source), request);
  }
  if (conda) return InstallWithConda(*conda, request);
  Tell("{} came from conda-forge; adding to it requires micromamba, mamba or conda.",
       request.version);
  return absl::OkStatus();
}

absl::Status FetchNewToolkit(const ToolkitRequest& request, const std::string& source) {
  RETURN_IF_ERROR(WriteFile(UnfinishedMarker(request.root), ""));
  RemoveAll(request.root);
  const absl::Status status = FetchToolkit(request, source);
  if (!status.ok()) RemoveAll(request.root);
  RemoveAll(UnfinishedMarker(request.root));
  return status;
}

}  // namespace

absl::StatusOr<v1::Toolkit> InstallToolkit(const std::string& version,
                                           const std::set<const CudaLibrary*>& libraries,
                                           const std::string& source, const fs::path& home) {
  ASSIGN_OR_RETURN(const Descriptor lock, LockFile(ToolkitsFolder(home) / "lock", /*wait=*/true));
  const std::optional<v1::Toolkit> installed = FindInstalled(version, home);
  ToolkitRequest request{version, ToolkitsFolder(home) / version, libraries};
  if (installed) {
    request.version = installed->version();
    request.root = installed->root();
    RETURN_IF_ERROR(FetchToolkit(request, source));
  } else {
    RETURN_IF_ERROR(FetchNewToolkit(request, source));
  }

  const auto probe = [&] {
    return ProbeToolkit(request.root / "bin/nvcc", FindHostCompilers(home), home);
  };
  ASSIGN_OR_RETURN(v1::Toolkit toolkit, probe());
  if (const auto conda = FindConda(); conda && toolkit.host_compilers().empty()) {
    Tell(
        "Toolkit {} supports none of this machine's host compilers; installing GCC 12 from "
        "conda-forge…",
        version);
    RETURN_IF_ERROR(InstallHostCompiler(*conda, home));
    return probe();
  }
  return toolkit;
}

}  // namespace warpwatch
