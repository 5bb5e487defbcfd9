#include "client/toolkits/install.h"

#include <fmt/ranges.h>

#include <optional>
#include <set>
#include <vector>

#include "client/console/console.h"
#include "client/toolkits/archives.h"
#include "client/toolkits/conda.h"
#include "lib/files/locations.h"
#include "lib/text/version.h"
#include "lib/toolkit/parts.h"
#include "lib/toolkit/probe.h"
#include "lib/toolkit/releases.h"

namespace warpwatch {
namespace {

// The newest of the toolkits in `roots` that has the version, or is in a folder named after it.
std::optional<v1::Toolkit> FindNewest(const std::string& version,
                                      const std::vector<fs::path>& roots, const fs::path& home) {
  std::optional<v1::Toolkit> newest;
  for (const fs::path& root : roots) {
    if (IsFile(UnfinishedMarker(root)) || !IsProgram(root / "bin/nvcc")) continue;
    const auto toolkit = ProbeToolkit(root / "bin/nvcc", /*compilers=*/{}, home);
    if (!toolkit.ok()) continue;
    if (!VersionCovers(version, toolkit->version()) && root != ToolkitsFolder(home) / version)
      continue;
    if (!newest || OlderVersion()(newest->version(), toolkit->version())) newest = *toolkit;
  }
  return newest;
}

// A toolkit of this version in WARPWATCH_TOOLKITS, where workers look first.
std::optional<v1::Toolkit> FindListed(const std::string& version, const fs::path& home) {
  const Strings roots = Split(EnvironmentVariable("WARPWATCH_TOOLKITS"), ":");
  return FindNewest(version, {roots.begin(), roots.end()}, home);
}

bool HasEverything(const v1::Toolkit& toolkit, const ToolkitRequest& request) {
  std::set<std::string> parts = StandardParts();
  for (const CudaLibrary* library : request.libraries) parts.insert(library->name);
  return MissingParts(parts, toolkit).empty() && !toolkit.cupti_path().empty();
}

absl::Status FetchToolkit(const ToolkitRequest& request, const std::string& source) {
  const std::optional<fs::path> conda = FindConda();
  // An installed toolkit is always extended from the source that it came from.
  bool from_conda = source.empty() && conda && IsOnCondaForge(request.version);
  if (IsFolder(request.root)) from_conda = IsFolder(request.root / "conda-meta");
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

// Says which of two copies of a version workers use, and returns its root.
fs::path ChooseCopy(const v1::Toolkit& added, const v1::Toolkit& listed) {
  if (HasMoreParts(added, listed)) {
    Tell("Workers now use this copy of {} in place of {}, which WARPWATCH_TOOLKITS names.",
         added.version(), listed.root());
    return added.root();
  }
  const Strings missing = MissingParts(PartsOf(listed), added);
  Tell(
      "Workers still compile with {}, which WARPWATCH_TOOLKITS names, because the copy in {} {}. "
      "Remove it from that variable to use the copy.",
      listed.root(), added.root(),
      missing.empty() ? "has no further library"
                      : fmt::format("lacks {}", fmt::join(missing, ", ")));
  return listed.root();
}

// Installs what is missing, and returns the root of the toolkit that workers will use.
absl::StatusOr<fs::path> ProvideToolkit(ToolkitRequest request, const std::string& source,
                                        const fs::path& home) {
  const auto installed = FindNewest(request.version, ListFolder(ToolkitsFolder(home)), home);
  if (installed) {
    request.version = installed->version();
    request.root = installed->root();
  }
  std::optional<v1::Toolkit> listed = FindListed(request.version, home);
  if (listed && listed->root() == request.root) listed.reset();
  const bool workers_use_listed = listed && !(installed && HasMoreParts(*installed, *listed));
  if (workers_use_listed && HasEverything(*listed, request)) {
    Tell(
        "Nothing was installed, because WARPWATCH_TOOLKITS names toolkit {} in {}, which has "
        "everything that was asked for.",
        listed->version(), listed->root());
    return listed->root();
  }
  // Workers switch to the new copy only if they lose no library by it.
  const std::set<std::string> listed_parts = listed ? PartsOf(*listed) : std::set<std::string>();
  for (const CudaLibrary& library : CudaLibraries()) {
    if (listed_parts.contains(library.name)) request.libraries.insert(&library);
  }
  RETURN_IF_ERROR(installed ? FetchToolkit(request, source) : FetchNewToolkit(request, source));
  if (!listed) return request.root;
  ASSIGN_OR_RETURN(const v1::Toolkit added,
                   ProbeToolkit(request.root / "bin/nvcc", /*compilers=*/{}, home));
  if (added.version() != listed->version()) return request.root;
  return ChooseCopy(added, *listed);
}

}  // namespace

absl::StatusOr<v1::Toolkit> InstallToolkit(const std::string& version,
                                           const std::set<const CudaLibrary*>& libraries,
                                           const std::string& source, const fs::path& home) {
  ASSIGN_OR_RETURN(const Descriptor lock, LockFile(ToolkitsFolder(home) / "lock", /*wait=*/true));
  ASSIGN_OR_RETURN(
      const fs::path root,
      ProvideToolkit({version, ToolkitsFolder(home) / version, libraries}, source, home));
  const auto probe = [&] { return ProbeToolkit(root / "bin/nvcc", FindHostCompilers(home), home); };
  ASSIGN_OR_RETURN(v1::Toolkit toolkit, probe());
  if (const auto conda = FindConda(); conda && toolkit.host_compilers().empty()) {
    const std::string gcc = FallbackGcc(toolkit.version());
    Tell(
        "Toolkit {} supports none of this machine's host compilers; installing GCC {} from "
        "conda-forge…",
        version, gcc);
    RETURN_IF_ERROR(InstallHostCompiler(*conda, gcc, home));
    return probe();
  }
  return toolkit;
}

absl::StatusOr<v1::Toolkit> FindInstalledToolkit(const std::string& version, const fs::path& home) {
  std::vector<v1::Toolkit> found;
  Strings versions;
  for (const fs::path& root : ListFolder(ToolkitsFolder(home))) {
    std::optional<v1::Toolkit> toolkit = FindNewest(version, {root}, home);
    if (!toolkit) continue;
    // If the folder is a link, only the link is warpwatch's.
    toolkit->set_root(root);
    versions.push_back(toolkit->version());
    found.push_back(*toolkit);
  }
  if (found.empty())
    return BadInput("`toolkit add` has installed no toolkit {} in {}", version,
                    ToolkitsFolder(home).string());
  if (found.size() > 1)
    return BadInput("{} could mean {}; give the whole version", version,
                    fmt::join(versions, " or "));
  return found.front();
}

absl::Status UninstallToolkit(const v1::Toolkit& toolkit, const fs::path& home) {
  ASSIGN_OR_RETURN(const Descriptor lock, LockFile(ToolkitsFolder(home) / "lock", /*wait=*/true));
  // Without its nvcc it is no toolkit. Unlike a marker, this needs no free space.
  if (!fs::is_symlink(toolkit.root())) RemoveAll(fs::path(toolkit.root()) / "bin/nvcc");
  RemoveAll(toolkit.root());
  if (IsFolder(toolkit.root())) return Failure("cannot remove all of {}", toolkit.root());
  return absl::OkStatus();
}

}  // namespace warpwatch
