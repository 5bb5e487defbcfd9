#include "worker/inventory/drivers.h"

#include <map>

#include "lib/files/locations.h"
#include "lib/text/version.h"
#include "lib/toolkit/compatibility.h"

namespace warpwatch {

void FindDrivers(const fs::path& home, Gpus& gpus, v1::Inventory& inventory) {
  if (inventory.gpus().empty()) return;
  std::vector<fs::path> folders = ListFolder(DriversFolder(home));
  std::erase_if(folders, [](const fs::path& folder) { return IsFile(UnfinishedMarker(folder)); });
  for (const fs::path& root : ListFolder("/usr/local")) {
    if (root.filename().string().starts_with("cuda")) folders.push_back(root / "compat");
  }
  std::map<std::string, v1::Driver, OlderVersion> drivers;
  for (const fs::path& folder : folders) {
    if (const auto driver = FindCompatibilityDriver(folder))
      drivers.emplace(driver->version(), *driver);
  }
  drivers.erase(inventory.driver().version());
  for (auto& [version, driver] : drivers) {
    const absl::StatusOr<std::string> cuda_version = gpus.ProbeDriver(driver.folder());
    if (cuda_version.ok()) {
      driver.set_cuda_version(*cuda_version);
      *inventory.add_other_drivers() = driver;
    } else if (driver.folder().starts_with(home.string())) {
      // Only a package that `driver add` installed is worth a warning.
      inventory.add_problems(ValidText(fmt::format(
          "driver {} does not start ({}); a forward-compatibility package needs a data-centre GPU, "
          "and must be newer than the installed driver, {}",
          version, Message(cuda_version.status()), inventory.driver().version())));
    }
  }
}

const v1::Driver* ChooseDriver(const v1::Inventory& inventory, const std::string& wanted) {
  if (wanted.empty() || VersionCovers(wanted, inventory.driver().version()))
    return &inventory.driver();
  const v1::Driver* newest = nullptr;
  for (const v1::Driver& driver : inventory.other_drivers()) {
    if (VersionCovers(wanted, driver.version())) newest = &driver;
  }
  return newest;
}

}  // namespace warpwatch
