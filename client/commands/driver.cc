// `driver add` and `driver list`.

#include <unistd.h>

#include "client/commands/command.h"
#include "client/console/console.h"
#include "client/local/local_farm.h"
#include "client/toolkits/conda.h"
#include "lib/files/locations.h"
#include "lib/report/table.h"
#include "lib/text/version.h"
#include "lib/toolkit/compatibility.h"
#include "warpwatch/v1/cli.pb.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {
namespace {

std::string RenderDrivers(const v1::DriverList& list) {
  if (list.drivers().empty()) return "No online worker has a GPU, and so none has a driver.\n";
  Table table({"DRIVER", "WORKER", "CUDA", "FROM"});
  for (const v1::DriverOffer& offer : list.drivers()) {
    const v1::Driver& driver = offer.driver();
    table.Add({driver.version(), offer.worker(), driver.cuda_version(),
               driver.folder().empty() ? "the machine's own" : driver.folder()});
  }
  return table.Render(WantsColour(STDOUT_FILENO));
}

absl::Status Fetch(const std::string& version, const fs::path& root) {
  const std::optional<fs::path> conda = FindConda();
  if (!conda) {
    return BadInput(
        "fetching a driver takes micromamba, mamba or conda; or install NVIDIA's cuda-compat "
        "package, and name its folder");
  }
  RETURN_IF_ERROR(WriteFile(UnfinishedMark(root), ""));
  RemoveAll(root);
  const absl::Status status = InstallCompatibilityDriver(*conda, version, root);
  if (!status.ok()) RemoveAll(root);
  RemoveAll(UnfinishedMark(root));
  return status;
}

absl::StatusOr<v1::Driver> Install(const std::string& wanted) {
  ASSIGN_OR_RETURN(const Descriptor lock, LockFile(DriversFolder(Home()) / "lock", true));
  if (IsFolder(wanted)) {
    const std::optional<v1::Driver> driver = FindCompatibilityDriver(RealPath(wanted));
    if (!driver)
      return BadInput("{} has no libcuda.so.1 that leads to a libcuda.so.VERSION", wanted);
    RETURN_IF_ERROR(MakeLink(driver->folder(), DriversFolder(Home()) / driver->version()));
    return *driver;
  }
  if (VersionNumbers(wanted).empty()) {
    return BadInput(
        "\"{}\" is no folder, and no version such as 13.2 (of CUDA) or 595 (of the driver)",
        wanted);
  }
  const fs::path root = DriversFolder(Home()) / wanted;
  if (IsFile(UnfinishedMark(root)) || !FindCompatibilityDriver(root))
    RETURN_IF_ERROR(Fetch(wanted, root));
  const std::optional<v1::Driver> driver = FindCompatibilityDriver(root);
  if (!driver) return Failure("the package for {} holds no libcuda.so.1", wanted);
  return *driver;
}

class DriverAdd {
 public:
  void Declare(Options& options) {
    options.Add("DRIVER", "", wanted_, 0,
                "A version of CUDA (13.2) or of the driver (595), or a package's folder");
    options.SetExamples(
        "  warpwatch driver add 13.2\n"
        "  warpwatch driver add /opt/cuda-compat-13-2\n"
        "  warpwatch submit solver.cu --driver 580,595");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    if (!invocation.local())
      Tell("This installs on this machine; for the farm at {}, run it on a worker's.",
           invocation.server);
    SayOnInterrupt("Interrupted; running the command again finishes the installation.");
    v1::DriverList list;
    for (const std::string& wanted : wanted_) {
      ASSIGN_OR_RETURN(*list.add_drivers()->mutable_driver(), Install(wanted));
    }
    RETURN_IF_ERROR(LocalFarm(Home()).Rescan());
    Tell("A worker offers it if its GPU takes it; `warpwatch driver list` shows whether.");
    invocation.Print(list, RenderDrivers(list));
    return 0;
  }

 private:
  Strings wanted_;
};

absl::StatusOr<int> ListDrivers(const Invocation& invocation) {
  ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
  ASSIGN_OR_RETURN(const auto fleet, farm.Call(v1::ListWorkersRequest()));
  v1::DriverList list;
  for (const v1::Worker& worker : fleet.workers()) {
    const v1::Inventory& inventory = worker.inventory();
    if (!worker.online() || inventory.gpus().empty()) continue;
    for (const std::string& problem : inventory.problems())
      Tell("Worker {}: {}", worker.name(), problem);
    for (int i = -1; i < inventory.other_drivers_size(); ++i) {
      v1::DriverOffer& offer = *list.add_drivers();
      offer.set_worker(worker.name());
      *offer.mutable_driver() = i < 0 ? inventory.driver() : inventory.other_drivers(i);
    }
  }
  invocation.Print(list, RenderDrivers(list));
  return 0;
}

}  // namespace

CliCommand DriverAddCommand(Options& parent) {
  return MakeCommand<DriverAdd>(
      parent.AddCommand("add", "Install a forward-compatibility driver beside this machine's own"));
}

CliCommand DriverListCommand(Options& parent) {
  Options options = parent.AddCommand("list", "List the drivers of the farm's online workers");
  options.SetExamples("  warpwatch driver list");
  return {options, ListDrivers};
}

}  // namespace warpwatch
