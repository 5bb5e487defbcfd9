#include "worker/inventory/toolkits.h"

#include <map>
#include <set>

#include <algorithm>
#include <vector>
#include "lib/files/locations.h"
#include "lib/text/version.h"
#include "lib/toolkit/probe.h"

namespace warpwatch {
namespace {

std::vector<fs::path> FindCompilers(const fs::path& home, v1::Inventory& inventory) {
  for (const std::string& root : Split(Variable("WARPWATCH_TOOLKITS"), ":")) {
    if (IsProgram(fs::path(root) / "bin/nvcc")) continue;
    inventory.add_problems(
        ValidText(fmt::format("WARPWATCH_TOOLKITS names {}, which has no bin/nvcc", root)));
  }
  std::vector<fs::path> compilers;
  for (const fs::path& folder : ToolkitProgramFolders(home)) {
    if (!IsProgram(folder / "nvcc")) continue;
    const auto real = ProgramFolderBehind(folder / "nvcc");
    if (!real.ok()) {
      inventory.add_problems(ValidText(Message(real.status())));
    } else if (std::ranges::count(compilers, *real / "nvcc") == 0) {
      compilers.push_back(*real / "nvcc");
    }
  }
  return compilers;
}

}  // namespace

void FindToolkits(const fs::path& home, v1::Inventory& inventory) {
  const std::vector<v1::HostCompiler> host_compilers = FindHostCompilers(home);
  std::map<std::string, v1::Toolkit, OlderVersion> toolkits;
  for (const fs::path& nvcc : FindCompilers(home, inventory)) {
    const auto toolkit = ProbeToolkit(nvcc, host_compilers, home);
    if (toolkit.ok()) {
      v1::Toolkit& used = toolkits.emplace(toolkit->version(), *toolkit).first->second;
      if (used.cupti_path().empty()) used.set_cupti_path(toolkit->cupti_path());
    } else {
      inventory.add_problems(ValidText(Message(toolkit.status())));
    }
  }
  for (auto& entry : toolkits) *inventory.add_toolkits() = std::move(entry.second);
}

// CUPTI works with drivers of its own release and later, and mostly with earlier ones of the same
// major version.
std::string ChooseCupti(const v1::Inventory& inventory) {
  const std::string& driver = inventory.driver().cuda_version();
  std::string not_newer;
  std::string same_major;
  for (const v1::Toolkit& toolkit : inventory.toolkits()) {
    if (toolkit.cupti_path().empty()) continue;
    if (!OlderVersion()(driver, ShortVersion(toolkit.version()))) {
      not_newer = toolkit.cupti_path();
    } else if (same_major.empty() && MajorVersion(toolkit.version()) == MajorVersion(driver)) {
      same_major = toolkit.cupti_path();
    }
  }
  return not_newer.empty() ? same_major : not_newer;
}

}  // namespace warpwatch
