#include "worker/inventory/toolkits.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <vector>

#include "lib/files/locations.h"
#include "lib/text/version.h"
#include "lib/toolkit/parts.h"
#include "lib/toolkit/probe.h"

namespace warpwatch {
namespace {

std::vector<fs::path> FindNvccs(const fs::path& home, v1::Inventory& inventory) {
  for (const std::string& root : Split(EnvironmentVariable("WARPWATCH_TOOLKITS"), ":")) {
    if (IsProgram(fs::path(root) / "bin/nvcc")) continue;
    inventory.add_problems(
        ValidText(fmt::format("WARPWATCH_TOOLKITS names {}, which has no bin/nvcc", root)));
  }
  std::vector<fs::path> nvccs;
  for (const fs::path& folder : ToolkitProgramFolders(home)) {
    if (!IsProgram(folder / "nvcc")) continue;
    const auto real = ProgramFolderBehind(folder / "nvcc");
    if (!real.ok()) {
      inventory.add_problems(ValidText(Message(real.status())));
    } else if (std::ranges::count(nvccs, *real / "nvcc") == 0) {
      nvccs.push_back(*real / "nvcc");
    }
  }
  return nvccs;
}

// A copy that `toolkit add` installed replaces the one in use if it adds to it. Either copy can
// supply the CUPTI that the other lacks.
void ConsiderSecondCopy(v1::Toolkit copy, const fs::path& home, v1::Toolkit& used) {
  const bool was_added = fs::path(copy.root()).parent_path() == RealPath(ToolkitsFolder(home));
  if (was_added && HasMoreParts(copy, used)) used.Swap(&copy);
  if (used.cupti_path().empty()) used.set_cupti_path(copy.cupti_path());
}

}  // namespace

void FindToolkits(const fs::path& home, v1::Inventory& inventory) {
  const std::vector<v1::HostCompiler> host_compilers = FindHostCompilers(home);
  std::map<std::string, v1::Toolkit, OlderVersion> toolkits;
  for (const fs::path& nvcc : FindNvccs(home, inventory)) {
    const auto toolkit = ProbeToolkit(nvcc, host_compilers, home);
    if (toolkit.ok()) {
      const auto [entry, is_first] = toolkits.emplace(toolkit->version(), *toolkit);
      if (!is_first) ConsiderSecondCopy(*toolkit, home, entry->second);
    } else {
      inventory.add_problems(ValidText(Message(toolkit.status())));
    }
  }
  for (auto& entry : toolkits) *inventory.add_toolkits() = std::move(entry.second);
}

std::string FindProfiler(const v1::Inventory& inventory) {
  Strings folders = Split(EnvironmentVariable("PATH"), ":");
  for (const v1::Toolkit& toolkit : std::views::reverse(inventory.toolkits()))
    folders.push_back(toolkit.root() + "/bin");
  const std::vector<fs::path> releases = ListFolder(kProfilerReleases);
  folders.insert(folders.end(), releases.rbegin(), releases.rend());
  for (const std::string& folder : folders) {
    // npm-check-updates installs a script that is also named ncu.
    const fs::path program = RealPath(fs::path(folder) / "ncu");
    if (IsProgram(program) && program.filename() == "ncu") return ValidText(program.string());
  }
  return "";
}

// CUPTI works with drivers of its own release and later, and mostly with earlier drivers of the
// same major version. It knows the chips that its toolkit compiles for.
std::string ChooseCupti(const v1::Inventory& inventory, const std::string& arch) {
  const std::string& driver = inventory.driver().cuda_version();
  std::string newest_supported;
  std::string oldest_of_same_major;
  for (const v1::Toolkit& toolkit : inventory.toolkits()) {
    if (toolkit.cupti_path().empty() || std::ranges::count(toolkit.archs(), arch) == 0) continue;
    if (!OlderVersion()(driver, ShortVersion(toolkit.version()))) {
      newest_supported = toolkit.cupti_path();
    } else if (oldest_of_same_major.empty() &&
               MajorVersion(toolkit.version()) == MajorVersion(driver)) {
      oldest_of_same_major = toolkit.cupti_path();
    }
  }
  return newest_supported.empty() ? oldest_of_same_major : newest_supported;
}

}  // namespace warpwatch
