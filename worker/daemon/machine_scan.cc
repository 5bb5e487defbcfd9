#include "worker/daemon/machine_scan.h"

#include <google/protobuf/util/time_util.h>

#include "lib/toolkit/probe.h"
#include "worker/inventory/drivers.h"
#include "worker/inventory/toolkits.h"
#include "worker/task/sandbox.h"

namespace warpwatch {
namespace {

// A selector is a GPU's index, or a prefix of its UUID.
void KeepSelectedGpus(const Strings& selectors, v1::Inventory& inventory) {
  if (selectors.empty()) return;
  const auto visible = std::exchange(*inventory.mutable_gpus(), {});
  for (const std::string& selector : selectors) {
    auto found = std::ranges::find_if(visible, [&](const v1::Gpu& gpu) {
      return selector.starts_with("GPU-") && gpu.uuid().starts_with(selector);
    });
    const double index = ParseNumber(selector).value_or(-1);
    if (index >= 0 && index < visible.size()) found = visible.begin() + static_cast<int>(index);
    if (found == visible.end()) {
      inventory.add_problems(
          ValidText(fmt::format("--gpus names {}, which is not among the {} that it sees", selector,
                                Count(visible.size(), "GPU"))));
    } else if (std::ranges::count(inventory.gpus(), found->uuid(), &v1::Gpu::uuid) == 0) {
      *inventory.add_gpus() = *found;
    }
  }
}

}  // namespace

v1::Inventory ScanMachine(const WorkerSettings& settings, Gpus& gpus) {
  v1::Inventory inventory;
  *inventory.mutable_scan_time() =
      google::protobuf::util::TimeUtil::NanosecondsToTimestamp(absl::GetCurrentTimeNanos());
  *inventory.mutable_platform() = ThisPlatform();
  inventory.mutable_labels()->insert(settings.labels.begin(), settings.labels.end());
  inventory.mutable_environments()->insert(settings.environments.begin(),
                                           settings.environments.end());
  inventory.set_build_slots(settings.build_slots);
  // Older servers, and the tasks that they queued, ask for recipe 1.
  inventory.add_features("build-1");
  inventory.add_features("build-2");
  inventory.add_features("build-3");
  inventory.add_features("build-4");
  inventory.add_features("focus-1");
  inventory.add_features("host-compiler-1");
  inventory.add_features("jit-1");
  inventory.add_features("replay-1");
  inventory.add_features("run-1");
  if (settings.allow_network) inventory.add_features("network");
  inventory.set_unsandboxed(!Sandbox::UnavailableReason().empty());
  if (inventory.unsandboxed())
    inventory.add_problems(
        fmt::format("it has no sandbox ({}), so tasks have all the rights of the worker's account",
                    Sandbox::UnavailableReason()));
  FindToolkits(settings.home, inventory);
  inventory.set_profiler(FindProfiler(inventory));
  if (!inventory.profiler().empty()) inventory.add_features("profiler");
  gpus.Describe(inventory);
  KeepSelectedGpus(settings.gpus, inventory);
  FindDrivers(settings.home, gpus, inventory);
  return inventory;
}

}  // namespace warpwatch
