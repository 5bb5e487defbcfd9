#include "worker/daemon/command_line.h"

#include <re2/re2.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "lib/files/locations.h"
#include "lib/options/options.h"
#include "lib/report/json.h"
#include "worker/daemon/daemon.h"
#include "worker/daemon/diagnostics.h"

namespace warpwatch {
namespace {

constexpr std::int64_t kMaxBuildSlots = 256;
constexpr std::int64_t kMaxDefaultBuildSlots = 16;
// A large build needs this much memory, so memory limits the number of slots just as cores do.
constexpr std::int64_t kMemoryBytesPerBuild = std::int64_t{2} << 30;
constexpr std::int64_t kMinProcessQuota = 16;

// The systemd unit does not restart a worker that exits with kExitBadInput.
constexpr int kExitBadInput = 2;
constexpr int kExitFailure = 3;

std::int64_t PhysicalMemoryBytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

std::int64_t DefaultBuildSlots() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  sched_getaffinity(0, sizeof cores, &cores);
  const std::int64_t by_cores = CPU_COUNT(&cores);
  const std::int64_t by_memory = PhysicalMemoryBytes() / kMemoryBytesPerBuild;
  return std::clamp<std::int64_t>(std::min(by_cores, by_memory), 1, kMaxDefaultBuildSlots);
}

absl::StatusOr<std::int64_t> ParseByteSize(const std::string& text) {
  std::int64_t count = 0;
  char unit = 0;
  if (!RE2::FullMatch(text, R"((?i)([1-9]\d{0,5}) ?([mgt])(?:i?b)?)", &count, &unit))
    return BadInput("\"{}\" is not a size such as 512M or 64G", text);
  switch (std::tolower(unit)) {
    case 'm':
      return count << 20;
    case 'g':
      return count << 30;
    default:
      return count << 40;
  }
}

// The options that must be parsed or checked before they become WorkerSettings.
struct RawOptions {
  std::int64_t build_slots = DefaultBuildSlots();
  Strings labels;
  Strings shared;
  Strings environments;
  Strings hours;
  std::string memory;
  std::string disk = "200G";
  std::string cache = EnvironmentVariable("WARPWATCH_MAX_CACHE", "50G");
  std::string idle_exit;
  bool check = false;
};

absl::Status AddEnvironments(const Strings& words, WorkerSettings& settings) {
  ASSIGN_OR_RETURN(settings.environments, ParseLabels(words));
  for (auto& [name, root] : settings.environments) {
    const fs::path python = fs::path(root) / "bin/python";
    if (!IsProgram(python)) return BadInput("--environment: there is no {}", python.string());
    root = RealPath(root);
    settings.shared.emplace_back(root);
    // A virtual environment's interpreter is a link into another installation.
    settings.shared.push_back(RealPath(python).parent_path().parent_path());
  }
  return absl::OkStatus();
}

absl::Status StartWorker(WorkerSettings settings, const RawOptions& raw, Gpus& gpus) {
  if (settings.name.empty()) return BadInput("--name must not be empty");
  if (raw.build_slots < 0 || raw.build_slots > kMaxBuildSlots)
    return BadInput("--build-slots must be from 0 to {}", kMaxBuildSlots);
  if (settings.quota.processes < kMinProcessQuota)
    return BadInput("--max-processes must be at least {}", kMinProcessQuota);
  settings.build_slots = raw.build_slots;
  ASSIGN_OR_RETURN(settings.labels, ParseLabels(raw.labels));
  ASSIGN_OR_RETURN(settings.hours, Hours::Parse(raw.hours));
  ASSIGN_OR_RETURN(settings.quota.disk_bytes, ParseByteSize(raw.disk));
  ASSIGN_OR_RETURN(settings.cache_bytes, ParseByteSize(raw.cache));
  if (raw.memory.empty()) {
    settings.quota.memory_bytes = PhysicalMemoryBytes() / 10 * 8;  // 80%
  } else {
    ASSIGN_OR_RETURN(settings.quota.memory_bytes, ParseByteSize(raw.memory));
  }
  if (!raw.idle_exit.empty()) {
    ASSIGN_OR_RETURN(const double seconds, ParseSeconds(raw.idle_exit));
    settings.idle_exit = absl::Seconds(seconds);
  }
  for (const std::string& path : raw.shared) {
    if (!IsFolder(path) && !IsFile(path)) return BadInput("--share: {} does not exist", path);
    settings.shared.push_back(fs::absolute(path));
  }
  RETURN_IF_ERROR(AddEnvironments(raw.environments, settings));
  if (std::ranges::any_of(settings.gpus,
                          [](const std::string& gpu) { return gpu.starts_with("MIG-"); }))
    return BadInput("--gpus: MIG instances are not supported");
  // This makes CUDA number the GPUs as nvidia-smi and Slurm do.
  setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", /*replace=*/0);
  std::signal(SIGPIPE, SIG_IGN);
  if (raw.check) {
    fmt::print("{}", ToJson(DiagnoseMachine(settings, gpus)));
    return absl::OkStatus();
  }
  if (settings.server.empty()) return BadInput("name a farm with --server or WARPWATCH_SERVER");
  return RunDaemon(settings, gpus);
}

}  // namespace

int WorkerMain(const Strings& arguments, Gpus& gpus) {
  WorkerSettings settings{.server = EnvironmentVariable("WARPWATCH_SERVER"),
                          .token = EnvironmentVariable("WARPWATCH_TOKEN"),
                          .name = HostName(),
                          .home = Home(),
                          .allow_network = EnvironmentVariable("WARPWATCH_ALLOW_NETWORK") == "1",
                          .quota = {.processes = 2048}};
  // Overwrite the token so that /proc/PID/environ does not show it, and unset it so that child
  // processes do not inherit it.
  if (char* token = std::getenv("WARPWATCH_TOKEN")) std::fill_n(token, settings.token.size(), 'x');
  unsetenv("WARPWATCH_TOKEN");
  RawOptions raw;
  Options options("warpwatch-worker",
                  "Builds and times benchmarks for a farm. Its token is in $WARPWATCH_TOKEN.");
  options.Add("--server", "ADDRESS", settings.server,
              "The farm's address (default $WARPWATCH_SERVER)");
  options.Add("--name", "NAME", settings.name,
              "A name that is unique in the fleet (default: the host name)");
  options.Add("--label", "KEY=VALUE", raw.labels, /*separator=*/0,
              "A label by which jobs can select this worker");
  options.Add("--build-slots", "N", raw.build_slots,
              "Concurrent builds; 0 disables building (default: based on cores and memory)");
  options.Add("--gpus", "LIST", settings.gpus, ',',
              "The GPUs to use, by index among the visible GPUs or by UUID (default: all)");
  options.Add("--hours", "RANGES", raw.hours, ',',
              "Start tasks only during these local times, such as 22:00-06:00");
  options.Add("--use-busy-gpus", settings.use_busy_gpus,
              "Also run on a GPU that another program is using");
  options.Add("--idle-exit", "TIME", raw.idle_exit, "Exit after this long without a task");
  options.Add("--max-memory", "SIZE", raw.memory,
              "Memory limit for one task (default: 80% of the machine's)");
  options.Add("--max-disk", "SIZE", raw.disk, "Disk limit for one task (default 200G)");
  options.Add("--max-cache", "SIZE", raw.cache,
              "Size limit of the cache (default: $WARPWATCH_MAX_CACHE, or 50G)");
  options.Add("--max-processes", "N", settings.quota.processes,
              "Process limit for one task (default 2048)");
  options.Add("--share", "PATH", raw.shared, /*separator=*/0, "Let tasks read this path");
  options.Add("--environment", "NAME=PATH", raw.environments, /*separator=*/0,
              "Offer this virtual or conda environment to jobs");
  options.Add("--allow-network", settings.allow_network,
              "Let prepare steps, and the making of environments, use the network");
  options.Add("--allow-unsandboxed", settings.allow_unsandboxed,
              "Start even if the sandbox does not work");
  options.Add("--check", raw.check, "Print the checks of `warpwatch doctor` as JSON, and exit");
  options.SetExamples(
      "  WARPWATCH_TOKEN=ww_… warpwatch-worker --server https://farm.example.org:7447\n"
      "  warpwatch-worker --gpus 2,3 --hours 20:00-07:00 --label rack=a");
  if (const std::optional<int> exit_code = options.Parse(arguments)) return *exit_code;

  const absl::Status status = StartWorker(settings, raw, gpus);
  if (status.ok()) return 0;
  fmt::print(stderr, "warpwatch-worker: {}\n", Message(status));
  return absl::IsInvalidArgument(status) ? kExitBadInput : kExitFailure;
}

}  // namespace warpwatch
