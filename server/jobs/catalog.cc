#include "server/jobs/catalog.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace warpwatch {
namespace {

void AddVersions(const v1::Inventory& inventory, Catalog catalog, Versions& versions) {
  if (catalog == Catalog::kDrivers && !inventory.gpus().empty()) {
    for (const std::string& driver : DriversOf(inventory)) versions.insert(driver);
  }
  if (inventory.build_slots() == 0) return;
  for (const v1::Toolkit& toolkit : inventory.toolkits()) {
    if (catalog == Catalog::kToolkits) versions.insert(toolkit.version());
    if (catalog != Catalog::kHostCompilers) continue;
    for (const v1::HostCompiler& compiler : toolkit.host_compilers())
      versions.insert(GccVersion(compiler.name()));
  }
}

}  // namespace

Versions KnownVersions(const Fleet& fleet, Catalog catalog) {
  Versions versions;
  for (const v1::Worker& worker : fleet) AddVersions(worker.inventory(), catalog, versions);
  return versions;
}

Versions OnlineVersions(const Fleet& fleet, Catalog catalog) {
  Versions versions;
  for (const v1::Worker& worker : fleet) {
    if (worker.online()) AddVersions(worker.inventory(), catalog, versions);
  }
  return versions;
}

std::string NewestMatch(const std::string& wanted, const Versions& versions) {
  const auto match =
      std::find_if(versions.rbegin(), versions.rend(),
                   [&](const std::string& version) { return VersionCovers(wanted, version); });
  return match == versions.rend() ? "" : *match;
}

std::string ListVersions(const Versions& versions) {
  return versions.empty() ? "none" : fmt::to_string(fmt::join(versions, ", "));
}

}  // namespace warpwatch
