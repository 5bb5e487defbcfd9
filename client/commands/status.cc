// The `status`, `up` and `down` commands. All three print the farm's status.

#include <fmt/ranges.h>
#include "client/commands/command.h"
#include "client/console/fleet.h"
#include "client/local/local_farm.h"
#include "lib/files/locations.h"
#include "lib/report/table.h"
#include "warpwatch/v1/admin_service.pb.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {
namespace {

std::string DescribeLocal(const v1::FarmStatus& status) {
  if (status.pids().empty()) {
    return fmt::format("The local farm in {} is down; `warpwatch up` starts it.", status.home());
  }
  Strings parts;
  for (const char* name : {"postgres", "server", "worker"}) {
    const bool alive = status.pids().contains(name);
    parts.push_back(alive ? fmt::format("{} (pid {})", name, status.pids().at(name))
                          : fmt::format("{} (dead)", name));
  }
  const bool fully_up = status.pids().size() == parts.size() && status.running();
  const char* state = fully_up ? "up" : "partly down; `warpwatch up` restarts the dead processes";
  return fmt::format("The local farm in {} is {}.\nProcesses: {}\nAddress: {}", status.home(),
                     state, fmt::join(parts, ", "), status.server_address());
}

absl::StatusOr<int> PrintStatus(const Invocation& invocation) {
  const LocalFarm local(Home());
  const Connection farm = invocation.local() ? local.Connect() : *invocation.Connect();
  v1::FarmStatus status;
  status.set_server_address(farm.address());
  if (invocation.local()) {
    status.set_home(ValidText(Home().string()));
    ASSIGN_OR_RETURN(const auto pids, local.Pids());
    for (const auto& [name, pid] : pids) (*status.mutable_pids())[name] = pid;
  }
  if (!invocation.local() || status.pids().contains("server")) {
    const auto fleet = farm.Call(v1::ListWorkersRequest(), {}, absl::Seconds(20));
    if (!invocation.local()) RETURN_IF_ERROR(fleet);
    status.set_running(fleet.ok());
    if (fleet.ok()) {
      *status.mutable_workers() = fleet->workers();
      const auto caller = farm.Call(v1::GetCallerRequest());
      if (caller.ok()) status.set_web_url(caller->web_url());
      const auto disk = farm.Call(v1::GetDiskUseRequest());
      if (disk.ok()) status.set_database_bytes(disk->database_bytes());
    }
  }
  const std::string summary = invocation.local()
                                  ? DescribeLocal(status)
                                  : fmt::format("The farm at {} is up.", farm.address());
  std::string text = Wrap(summary, 0);
  if (!status.web_url().empty())
    text += Wrap(fmt::format("Pages: {} (`warpwatch open` signs you in)", status.web_url()), 0);
  if (status.has_database_bytes())
    text += fmt::format("Database: {} (`warpwatch gc` frees space)\n",
                        FormatBytes(status.database_bytes()));
  if (status.running()) text += "\n" + RenderWorkers(status.workers());
  invocation.Print(status, text);
  return 0;
}

absl::Status RequireLocal(const Invocation& invocation) {
  if (invocation.local()) return absl::OkStatus();
  return BadInput(
      "`up` and `down` are for the local farm, but --server or WARPWATCH_SERVER names {}",
      invocation.server);
}

}  // namespace

CliCommand UpCommand(Options& parent) {
  Options options = parent.AddCommand("up", "Start the local farm, or restart its dead processes");
  options.SetExamples("  warpwatch up\n  WARPWATCH_HOME=/scratch/farm warpwatch up");
  return {options,
          [](const Invocation& invocation) -> absl::StatusOr<int> {
            RETURN_IF_ERROR(RequireLocal(invocation));
            RETURN_IF_ERROR(LocalFarm(Home()).Up(LocalFarm::kRestartOutdated));
            return PrintStatus(invocation);
          },
          kPlainFormats, /*uses_login=*/false};
}

CliCommand DownCommand(Options& parent) {
  Options options = parent.AddCommand("down", "Stop the local farm; its jobs and results are kept");
  options.SetExamples("  warpwatch down");
  return {options,
          [](const Invocation& invocation) -> absl::StatusOr<int> {
            RETURN_IF_ERROR(RequireLocal(invocation));
            RETURN_IF_ERROR(LocalFarm(Home()).Down());
            return PrintStatus(invocation);
          },
          kPlainFormats, /*uses_login=*/false};
}

CliCommand StatusCommand(Options& parent) {
  Options options = parent.AddCommand("status", "Show whether the farm is up, without starting it");
  options.SetExamples("  warpwatch status\n  warpwatch status --format json");
  return {options, PrintStatus};
}

}  // namespace warpwatch
