#include "worker/daemon/machine_scan.h"

#include <google/protobuf/util/time_util.h>
#include <unistd.h>

#include "lib/files/locations.h"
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

absl::Status StartCudaInSandbox(const WorkerSettings& settings, const v1::Inventory& inventory,
                                const v1::Gpu& gpu, Gpus& gpus) {
  // The system's folder, since the worker's own disk may be full.
  ASSIGN_OR_RETURN(const ScratchFolder scratch, ScratchFolder::In(fs::temp_directory_path()));
  const Sandbox sandbox(RealPath(scratch.path()),
                        MakeFilesystemView(inventory, settings.home, settings.shared),
                        settings.quota);
  const Command probe{.arguments = {HelperPath("warpwatch-driver-probe")},
                      .environment = {{"CUDA_VISIBLE_DEVICES", gpu.uuid()},
                                      {"LD_LIBRARY_PATH", EnvironmentVariable("LD_LIBRARY_PATH")}},
                      .time_limit = absl::Minutes(1)};
  ASSIGN_OR_RETURN(const Exit exit, gpus.RunOnGpu(sandbox.Confine(probe, {.gpu = &gpu}), {}));
  if (exit.ok()) return absl::OkStatus();
  return Failure("{}",
                 exit.output.empty() ? exit.Describe(probe.time_limit) : LastLines(exit.output, 1));
}

const char* SandboxedCudaAdvice() {
  if (access("/dev/nvmap", F_OK) == 0) return "Jetson is not supported";
  if (Sandbox::LacksGuard())
    return "in a container, it needs Linux 5.5 and seccomp's notifications";
  return "pass --share for any path that the driver needs";
}

// On such a GPU every benchmark would be called broken.
void KeepGpusThatStartInSandbox(const WorkerSettings& settings, Gpus& gpus,
                                v1::Inventory& inventory) {
  const auto visible = std::exchange(*inventory.mutable_gpus(), {});
  for (const v1::Gpu& gpu : visible) {
    const absl::Status started = StartCudaInSandbox(settings, inventory, gpu, gpus);
    if (started.ok()) {
      *inventory.add_gpus() = gpu;
    } else {
      inventory.add_problems(ValidText(
          fmt::format("{} is not offered, because CUDA does not start inside the sandbox ({}); {}",
                      gpu.model(), Message(started), SandboxedCudaAdvice())));
    }
  }
}

}  // namespace

bool IsDiskFull(const fs::path& home) {
  constexpr std::uintmax_t kMinFreeBytes = 256 << 20;
  std::error_code unknown;
  return fs::space(home, unknown).available < kMinFreeBytes && !unknown;
}

v1::DiskUse MeasureDiskUse(const fs::path& home) {
  v1::DiskUse disk;
  disk.set_cache_bytes(DiskBytesOf(home / "cache"));
  disk.set_installed_bytes(DiskBytesOf(ToolkitsFolder(home)) + DiskBytesOf(CompilersFolder(home)) +
                           DiskBytesOf(DriversFolder(home)));
  std::error_code unknown;
  const std::uintmax_t free = fs::space(home, unknown).available;
  if (!unknown) disk.set_free_bytes(static_cast<std::int64_t>(free));
  return disk;
}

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
  inventory.add_features("build-5");
  inventory.add_features("focus-1");
  inventory.add_features("host-compiler-1");
  inventory.add_features("own-archs-1");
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
  KeepGpusThatStartInSandbox(settings, gpus, inventory);
  FindDrivers(settings.home, gpus, inventory);
  if (IsDiskFull(settings.home)) {
    inventory.add_problems(ValidText(
        fmt::format("the disk that holds {} is full; `warpwatch gc`, `toolkit remove` and the "
                    "worker's --max-cache make room",
                    settings.home.string())));
  }
  return inventory;
}

}  // namespace warpwatch
