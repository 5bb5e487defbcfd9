// gpu-query describe [CUDA_VERSION] | state UUID | processes UUID | busy UUID | probe UUID
//
// Prints what the worker's real Gpus implementation answers. It is a separate program because a
// process loads only one driver, and reads LD_LIBRARY_PATH only when it starts.
//
// `describe` prints the inventory of a machine with the drivers in $WARPWATCH_HOME, and with the
// CUPTI of a toolkit of CUDA_VERSION if one is given.

#include "lib/files/locations.h"
#include "worker/inventory/drivers.h"
#include "worker/inventory/gpus.h"

namespace warpwatch {
namespace {

std::string Query(const std::string& verb, const std::string& operand) {
  const std::unique_ptr<Gpus> gpus = MakeRealGpus();
  if (verb == "state") return gpus->StateOf(operand).ShortDebugString();
  if (verb == "processes") return std::to_string(gpus->CountProcesses(operand));
  if (verb == "busy") return gpus->IsBusy(operand) ? "yes" : "no";
  if (verb == "probe") return Message(gpus->ProbeGpu(operand));
  if (verb != "describe") return "unknown query: " + verb;
  v1::Inventory inventory;
  if (!operand.empty()) {
    v1::Toolkit& toolkit = *inventory.add_toolkits();
    toolkit.set_version(operand);
    toolkit.set_cupti_path("libcupti.so");
    toolkit.add_archs("sm_90");
    if (!operand.starts_with("12.")) toolkit.add_archs("sm_120");
  }
  gpus->Describe(inventory);
  FindDrivers(Home(), *gpus, inventory);
  return inventory.ShortDebugString();
}

}  // namespace
}  // namespace warpwatch

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  fmt::print("{}", warpwatch::Query(argv[1], argc > 2 ? argv[2] : ""));
}
