// The `driver add` and `driver list` commands.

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
  if (list.drivers().empty()) return "No drivers, because no online worker has a GPU.\n";
  Table table({"DRIVER", "WORKER", "CUDA", "FROM"});
  for (const v1::DriverOffer& offer : list.drivers()) {
    const v1::Driver& driver = offer.driver();
    table.Add({driver.version(), offer.worker(), driver.cuda_version(),
               driver.folder().empty() ? "system driver" : driver.folder()});
  }
  return table.Render(WantsColour(STDOUT_FILENO));
}

absl::Status FetchDriver(const std::string& version, const fs::path& root) {
  const std::optional<fs::path> conda = FindConda();
  if (!conda) {
    return BadInput(
        "downloading a driver requires micromamba, mamba or conda; alternatively, install NVIDIA's "
        "cuda-compat package and pass its folder");
  }
  RETURN_IF_ERROR(WriteFile(UnfinishedMarker(root), ""));
  RemoveAll(root);
  const absl::Status status = InstallCompatibilityDriver(*conda, version, root);
  if (!status.ok()) RemoveAll(root);
  RemoveAll(UnfinishedMarker(root));
  return status;
}

absl::StatusOr<v1::Driver> InstallDriver(const std::string& wanted) {
  ASSIGN_OR_RETURN(const Descriptor lock, LockFile(DriversFolder(Home()) / "lock", /*wait=*/true));
  if (IsFolder(wanted)) {
    const std::optional<v1::Driver> driver = FindCompatibilityDriver(RealPath(wanted));
    if (!driver)
      return BadInput("{} has no libcuda.so.1 that links to a libcuda.so.VERSION", wanted);
    RETURN_IF_ERROR(MakeLink(driver->folder(), DriversFolder(Home()) / driver->version()));
    return *driver;
  }
  if (VersionNumbers(wanted).empty()) {
    return BadInput(
        "\"{}\" is not a folder, a CUDA version such as 13.2, or a driver version such as 595",
        wanted);
  }
  const fs::path root = DriversFolder(Home()) / wanted;
  if (IsFile(UnfinishedMarker(root)) || !FindCompatibilityDriver(root))
    RETURN_IF_ERROR(FetchDriver(wanted, root));
  const std::optional<v1::Driver> driver = FindCompatibilityDriver(root);
  if (!driver) return Failure("the package for {} holds no libcuda.so.1", wanted);
  return *driver;
}

class DriverAdd {
 public:
  void Declare(Options& options) {
    options.Add("DRIVER", "", wanted_, /*separator=*/0,
                "A CUDA version (13.2), a driver version (595), or a cuda-compat folder");
    options.SetExamples(
        "  warpwatch driver add 13.2\n"
        "  warpwatch driver add /opt/cuda-compat-13-2\n"
        "  warpwatch submit solver.cu --driver 580,595");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    if (!invocation.local())
      Tell("This command installs on this machine only. For the farm at {}, run it on each worker.",
           invocation.server);
    SayOnInterrupt("Interrupted; running the command again finishes the installation.");
    v1::DriverList list;
    for (const std::string& wanted : wanted_) {
      ASSIGN_OR_RETURN(*list.add_drivers()->mutable_driver(), InstallDriver(wanted));
    }
    RETURN_IF_ERROR(LocalFarm(Home()).Rescan());
    Tell(
        "A worker offers a driver only if its GPU supports it; check with `warpwatch driver "
        "list`.");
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
    const auto add_offer = [&](const v1::Driver& driver) {
      v1::DriverOffer& offer = *list.add_drivers();
      offer.set_worker(worker.name());
      *offer.mutable_driver() = driver;
    };
    add_offer(inventory.driver());
    for (const v1::Driver& driver : inventory.other_drivers()) add_offer(driver);
  }
  invocation.Print(list, RenderDrivers(list));
  return 0;
}

}  // namespace

CliCommand DriverAddCommand(Options& parent) {
  return MakeCommand<DriverAdd>(
      parent.AddCommand("add", "Install a forward-compatibility driver beside the system driver"));
}

CliCommand DriverListCommand(Options& parent) {
  Options options = parent.AddCommand("list", "List the drivers of the farm's online workers");
  options.SetExamples("  warpwatch driver list");
  return {options, ListDrivers};
}

}  // namespace warpwatch
