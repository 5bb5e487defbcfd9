#include "worker/daemon/daemon.h"

#include <absl/time/clock.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <list>
#include <optional>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "lib/blobs/digest.h"
#include "lib/files/locations.h"
#include "worker/daemon/machine_scan.h"
#include "worker/daemon/slot.h"
#include "worker/task/cache_pruning.h"
#include "worker/task/sandbox.h"

namespace warpwatch {
namespace {

namespace asio = boost::asio;

// The basic interval of the periodic jobs.
constexpr absl::Duration kTick = absl::Milliseconds(250);
// Each periodic job may block, so each needs a thread. One more thread handles signals.
constexpr int kEventThreads = 7;

class Daemon {
 public:
  Daemon(const WorkerSettings& settings, Gpus& gpus, fs::path folder)
      : settings_(settings),
        gpus_(gpus),
        folder_(std::move(folder)),
        farm_(settings.server, settings.token),
        availability_(settings, gpus),
        session_(settings, availability_, folder_.string() + ".results") {}

  absl::Status Run() {
    AwaitSignal();
    availability_.EndInstallation(ReadInstallationNumber(), /*error=*/"");
    Scan();
    for (std::uint32_t i = 0; i < settings_.build_slots; ++i) StartSlot(std::nullopt);
    AddPeriodicJob([this] { return Heartbeat(); });
    AddPeriodicJob([this] { return InstallAndRescanIfRequested(); });
    AddPeriodicJob([this] { return StopIfFinished(); });
    AddPeriodicJob([this] {
      session_.SendLogs(farm_);
      return 2 * kTick;
    });
    AddPeriodicJob([this] {
      session_.SendSpooledResults(stop_.get_token());
      return 4 * kTick;
    });
    AddPeriodicJob([this] { return TendDisk(); });
    {
      std::vector<std::jthread> threads(kEventThreads);
      for (std::jthread& thread : threads) thread = std::jthread([this] { io_.run(); });
    }
    spdlog::info("stopping");
    for (std::jthread& slot : slots_) slot.request_stop();
    slots_.clear();
    session_.Unregister();
    return exit_status_;
  }

 private:
  // `job` runs at once, and returns how long to wait before it runs again.
  void AddPeriodicJob(std::function<absl::Duration()> job) {
    Schedule(timers_.emplace_back(io_), std::move(job));
  }

  void Schedule(asio::steady_timer& timer, std::function<absl::Duration()> job) {
    timer.async_wait([this, &timer, job = std::move(job)](boost::system::error_code) {
      timer.expires_after(absl::ToChronoMilliseconds(job()));
      Schedule(timer, job);
    });
  }

  void AwaitSignal() {
    signals_.async_wait([this](boost::system::error_code, int signal) {
      if (signal == SIGINT || (signal == SIGTERM && availability_.shutting_down())) {
        StopNow();
        return;
      }
      if (signal == SIGTERM) BeginShutdown("it received SIGTERM");
      if (signal == SIGHUP) scan_requested_ = true;
      AwaitSignal();
    });
  }

  void StopNow() {
    stop_.request_stop();
    io_.stop();
  }

  void BeginShutdown(const char* reason) {
    spdlog::info("finishing its tasks and exiting, because {}", reason);
    availability_.BeginShutdown();
  }

  absl::Duration StopIfFinished() {
    if (!availability_.shutting_down() && session_.IdleTime() > settings_.idle_exit)
      BeginShutdown("it is idle");
    if (availability_.shutting_down() && running_slots_ == 0) StopNow();
    return kTick / 2;
  }

  // This file holds the number of the last installation order that succeeded, so that a restarted
  // worker does not repeat the installation.
  fs::path InstallationNumberFile() const {
    return ToolkitsFolder(settings_.home) / (folder_.filename().string() + ".ordered");
  }

  std::uint32_t ReadInstallationNumber() const {
    const std::string text = ReadFile(InstallationNumberFile()).value_or("");
    return static_cast<std::uint32_t>(ParseNumber(text).value_or(0));
  }

  // The server has validated the names in the orders, and "--" keeps them from being read as
  // options.
  void Install(const v1::Orders& orders) {
    Command command{{InstallRoot() / "bin/warpwatch", "toolkit", "add"}};
    for (const std::string& library : orders.libraries())
      command.arguments.push_back("--library=" + library);
    command.arguments.emplace_back("--");
    command.arguments.insert(command.arguments.end(), orders.toolkits().begin(),
                             orders.toolkits().end());
    command.environment["WARPWATCH_SERVER"] = "local";
    command.environment.erase("WARPWATCH_TOKEN");
    spdlog::info("installing {}", fmt::join(orders.toolkits(), ", "));
    const absl::StatusOr<Exit> exit = warpwatch::Run(command, stop_.get_token());
    if (absl::IsCancelled(exit.status())) return;
    Scan();
    std::string error;
    if (!exit.ok()) {
      error = Message(exit.status());
    } else if (!exit->ok()) {
      error = LastLines(exit->output, /*count=*/4);
    }
    if (error.empty())
      WriteFile(InstallationNumberFile(), std::to_string(orders.installation())).IgnoreError();
    availability_.EndInstallation(orders.installation(), error);
  }

  absl::Duration Heartbeat() {
    const auto interval = session_.Heartbeat();
    if (absl::IsAborted(interval.status()) || absl::IsUnauthenticated(interval.status()) ||
        absl::IsPermissionDenied(interval.status())) {
      // This exit status tells a supervisor not to restart the worker. Otherwise, two workers with
      // the same name would keep replacing each other.
      exit_status_ = BadInput("{}", Message(interval.status()));
      StopNow();
    }
    const bool was_reachable = std::exchange(reachable_, interval.ok());
    if (was_reachable && !interval.ok()) spdlog::warn("{}", Message(interval.status()));
    if (!was_reachable && interval.ok()) spdlog::info("the farm is reachable again");
    return std::max(interval.value_or(kTick), kTick);
  }

  absl::Duration TendDisk() {
    const bool empties = availability_.TakeOrderToEmptyCache();
    if (disk_changed_.exchange(false) || empties || absl::Now() > next_disk_check_) {
      PruneCache(settings_.home / "cache", empties ? 0 : settings_.cache_bytes);
      availability_.SetDiskUse(MeasureDiskUse(settings_.home));
      next_disk_check_ = absl::Now() + absl::Minutes(1);
    }
    return kTick;
  }

  std::string ReadToolkitsStamp() const {
    return ReadFile(ToolkitsStamp(settings_.home)).value_or("");
  }

  absl::Duration InstallAndRescanIfRequested() {
    if (const auto orders = availability_.PendingInstallation()) Install(*orders);
    if (scan_requested_.exchange(false) || ReadToolkitsStamp() != scanned_stamp_ ||
        IsDiskFull(settings_.home) != disk_was_full_ || DriverHasStarted())
      Scan();
    return kTick;
  }

  // With NVSwitch, the driver starts only once the fabric manager has.
  bool DriverHasStarted() {
    if (absl::Now() < next_driver_probe_) return false;
    next_driver_probe_ = absl::Now() + driver_probe_interval_;
    driver_probe_interval_ = std::min(2 * driver_probe_interval_, absl::Minutes(1));
    return gpus_.ProbeDriver(EnvironmentVariable("LD_LIBRARY_PATH")).ok();
  }

  void Scan() {
    scanned_stamp_ = ReadToolkitsStamp();
    disk_was_full_ = IsDiskFull(settings_.home);
    const v1::Inventory inventory = ScanMachine(settings_, gpus_);
    next_driver_probe_ =
        inventory.has_driver() ? absl::InfiniteFuture() : absl::Now() + driver_probe_interval_;
    for (const std::string& problem : inventory.problems()) spdlog::warn("{}", problem);
    disk_changed_ = true;
    session_.SetInventory(inventory);
    for (const v1::Gpu& gpu : inventory.gpus()) {
      const bool is_new = gpus_with_slots_.insert(gpu.uuid()).second;
      if (is_new) StartSlot(gpu);
    }
  }

  void StartSlot(std::optional<v1::Gpu> gpu) {
    ++running_slots_;
    const Slot slot{settings_, farm_, session_, availability_,
                    gpus_,     load_, folder_,  std::move(gpu)};
    slots_.emplace_back([this, slot](const std::stop_token& stop) {
      RunSlot(slot, stop);
      --running_slots_;
    });
  }

  const WorkerSettings& settings_;
  Gpus& gpus_;
  const fs::path folder_;
  const Connection farm_;
  Availability availability_;
  ServerSession session_;
  HostLoad load_;

  asio::io_context io_;
  asio::signal_set signals_{io_, SIGTERM, SIGINT, SIGHUP};
  std::list<asio::steady_timer> timers_;
  std::atomic<bool> scan_requested_ = false;
  std::atomic<bool> disk_changed_ = false;
  std::atomic<int> running_slots_ = 0;
  std::stop_source stop_;

  // Of the periodic jobs, only Heartbeat uses these.
  bool reachable_ = true;
  absl::Status exit_status_;
  // Of the periodic jobs, only TendDisk uses this.
  absl::Time next_disk_check_;
  // Of the periodic jobs, only InstallAndRescanIfRequested uses these.
  std::string scanned_stamp_;
  bool disk_was_full_ = false;
  absl::Time next_driver_probe_;
  absl::Duration driver_probe_interval_ = absl::Seconds(1);
  std::set<std::string> gpus_with_slots_;
  std::vector<std::jthread> slots_;
};

}  // namespace

absl::Status RunDaemon(const WorkerSettings& settings, Gpus& gpus) {
  if (!Sandbox::UnavailableReason().empty() && !settings.allow_unsandboxed) {
    return BadInput(
        "tasks cannot be sandboxed here ({}). {} Or pass --allow-unsandboxed, if everyone "
        "who can submit jobs is trusted with this account.",
        Sandbox::UnavailableReason(), kSandboxAdvice);
  }
  const fs::path folder = settings.home / "work" / Digest(settings.name).substr(0, 8);
  const auto lock = LockFile(folder.string() + ".lock", /*wait=*/false);
  if (absl::IsUnavailable(lock.status())) {
    return BadInput("a worker named {} is already running here; give this one another --name",
                    settings.name);
  }
  RETURN_IF_ERROR(lock);
  RemoveAll(folder);
  return Daemon(settings, gpus, folder).Run();
}

}  // namespace warpwatch
