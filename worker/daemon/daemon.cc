#include "worker/daemon/daemon.h"

#include <absl/time/clock.h>

#include <spdlog/spdlog.h>

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <list>
#include <thread>

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <utility>
#include <vector>
#include "lib/blobs/digest.h"
#include "lib/files/locations.h"

#include "worker/daemon/slot.h"

#include "worker/daemon/survey.h"
#include "worker/task/blob_cache.h"
#include "worker/task/sandbox.h"

namespace warpwatch {
namespace {

namespace asio = boost::asio;

constexpr absl::Duration kTick = absl::Milliseconds(250);
// One for each chore, since each may block, and one for signals.
constexpr int kEventThreads = 6;

class Daemon {
 public:
  Daemon(const WorkerSettings& settings, Gpus& gpus, fs::path folder)
      : settings_(settings),
        gpus_(gpus),
        folder_(std::move(folder)),
        farm_(settings.server, settings.token),
        duty_(settings, gpus),
        membership_(farm_, settings.name, duty_, folder_.string() + ".results") {}

  absl::Status Run() {
    AwaitSignal();
    duty_.EndInstallation(
        static_cast<std::uint32_t>(ParseNumber(ReadFile(InstalledMark()).value_or("")).value_or(0)),
        "");
    Scan();
    for (std::uint32_t i = 0; i < settings_.build_slots; ++i) StartSlot(std::nullopt);
    Repeat(timers_.emplace_back(io_), [this] { return Beat(); });
    Repeat(timers_.emplace_back(io_), [this] { return ScanIfAsked(); });
    Repeat(timers_.emplace_back(io_), [this] { return EndIfDone(); });
    Repeat(timers_.emplace_back(io_), [this] { return membership_.SendLogs(), 2 * kTick; });
    Repeat(timers_.emplace_back(io_), [this] {
      for (const char* kind : {"blobs", "prepared"}) PruneCache(settings_.home / "cache" / kind);
      return absl::Hours(24);
    });
    {
      std::vector<std::jthread> threads(kEventThreads);
      for (std::jthread& thread : threads) thread = std::jthread([this] { io_.run(); });
    }
    spdlog::info("stopping");
    for (std::jthread& slot : slots_) slot.request_stop();
    slots_.clear();
    membership_.Leave();
    return ending_;
  }

 private:
  // `chore` returns how long to wait before it is done again.
  void Repeat(asio::steady_timer& timer, std::function<absl::Duration()> chore) {
    timer.async_wait([this, &timer, chore = std::move(chore)](boost::system::error_code) {
      timer.expires_after(absl::ToChronoMilliseconds(chore()));
      Repeat(timer, chore);
    });
  }

  void AwaitSignal() {
    signals_.async_wait([this](boost::system::error_code, int signal) {
      if (signal == SIGINT || (signal == SIGTERM && duty_.retiring())) return End();
      if (signal == SIGTERM) Retire("it was asked to");
      if (signal == SIGHUP) scan_wanted_ = true;
      AwaitSignal();
    });
  }

  void End() {
    ending_now_.request_stop();
    io_.stop();
  }

  void Retire(const char* why) {
    spdlog::info("finishing its tasks and leaving, since {}", why);
    duty_.Retire();
  }

  absl::Duration EndIfDone() {
    if (!duty_.retiring() && membership_.IdleTime() > settings_.idle_exit) Retire("it is idle");
    if (duty_.retiring() && serving_ == 0) End();
    return kTick / 2;
  }

  fs::path InstalledMark() const {
    return ToolkitsFolder(settings_.home) / (folder_.filename().string() + ".ordered");
  }

  // The orders' words were checked by the server, and are never an option.
  void Install(const v1::Orders& orders) {
    Command command{{InstallRoot() / "bin/warpwatch", "toolkit", "add"}};
    for (const std::string& library : orders.libraries())
      command.arguments.push_back("--library=" + library);
    command.arguments.emplace_back("--");
    command.arguments.insert(command.arguments.end(), orders.toolkits().begin(),
                             orders.toolkits().end());
    std::erase_if(command.environment, [](const auto& one) {
      return one.first == "WARPWATCH_SERVER" || one.first == "WARPWATCH_TOKEN";
    });
    spdlog::info("installing {}", fmt::join(orders.toolkits(), ", "));
    const absl::StatusOr<Exit> exit = warpwatch::Run(command, ending_now_.get_token());
    if (absl::IsCancelled(exit.status())) return;
    Scan();
    const std::string error = !exit.ok()   ? Message(exit.status())
                              : exit->ok() ? ""
                                           : LastLines(exit->output, 4);
    if (error.empty())
      WriteFile(InstalledMark(), std::to_string(orders.installation())).IgnoreError();
    duty_.EndInstallation(orders.installation(), error);
  }

  absl::Duration Beat() {
    const auto interval = membership_.Beat();
    if (absl::IsAborted(interval.status()) || absl::IsUnauthenticated(interval.status()) ||
        absl::IsPermissionDenied(interval.status())) {
      // Its status tells a supervisor not to restart it, or two of one name would take turns.
      ending_ = BadInput("{}", Message(interval.status()));
      End();
    }
    const bool was_reachable = std::exchange(reachable_, interval.ok());
    if (was_reachable && !interval.ok()) spdlog::warn("{}", Message(interval.status()));
    if (!was_reachable && interval.ok()) spdlog::info("the farm answers");
    return std::max(interval.value_or(kTick), kTick);
  }

  std::string Stamp() const { return ReadFile(ToolkitsStamp(settings_.home)).value_or(""); }

  absl::Duration ScanIfAsked() {
    if (const auto orders = duty_.WantedInstallation()) Install(*orders);
    if (scan_wanted_.exchange(false) || Stamp() != scanned_stamp_) Scan();
    return kTick;
  }

  void Scan() {
    scanned_stamp_ = Stamp();
    const v1::Inventory inventory = Survey(settings_, gpus_);
    for (const std::string& problem : inventory.problems()) spdlog::warn("{}", problem);
    membership_.SetInventory(inventory);
    for (const v1::Gpu& gpu : inventory.gpus()) {
      if (served_gpus_.insert(gpu.uuid()).second) StartSlot(gpu);
    }
  }

  void StartSlot(std::optional<v1::Gpu> gpu) {
    ++serving_;
    slots_.emplace_back([this, slot = Slot{settings_, farm_, membership_, duty_, gpus_, load_,
                                           folder_, std::move(gpu)}](const std::stop_token& stop) {
      Serve(slot, stop);
      --serving_;
    });
  }

  const WorkerSettings& settings_;
  Gpus& gpus_;
  const fs::path folder_;
  const Connection farm_;
  Duty duty_;
  Membership membership_;
  HostLoad load_;

  asio::io_context io_;
  asio::signal_set signals_{io_, SIGTERM, SIGINT, SIGHUP};
  std::list<asio::steady_timer> timers_;
  std::atomic<bool> scan_wanted_ = false;
  std::atomic<int> serving_ = 0;
  std::stop_source ending_now_;

  // Beat's.
  bool reachable_ = true;
  absl::Status ending_;
  // Scan's.
  std::string scanned_stamp_;
  std::set<std::string> served_gpus_;
  std::vector<std::jthread> slots_;
};

}  // namespace

absl::Status RunDaemon(const WorkerSettings& settings, Gpus& gpus) {
  if (!Sandbox::Trouble().empty() && !settings.allow_unsandboxed) {
    return BadInput(
        "tasks cannot be sandboxed here ({}). {} Or pass --allow-unsandboxed, if all who can "
        "submit are trusted with this account.",
        Sandbox::Trouble(), kSandboxAdvice);
  }
  const fs::path folder = settings.home / "work" / Digest(settings.name).substr(0, 8);
  const auto lock = LockFile(folder.string() + ".lock", false);
  if (absl::IsUnavailable(lock.status())) {
    return BadInput("a worker named {} is already running here; give this one another --name",
                    settings.name);
  }
  RETURN_IF_ERROR(lock);
  RemoveAll(folder);
  return Daemon(settings, gpus, folder).Run();
}

}  // namespace warpwatch
