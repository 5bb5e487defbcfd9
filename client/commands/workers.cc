// The `workers` command and the `worker` subcommands.
#include "client/commands/command.h"
#include "client/console/fleet.h"
#include "warpwatch/v1/admin_service.pb.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

CliCommand WorkersCommand(Options& parent) {
  Options options = parent.AddCommand("workers", "List workers, with their GPUs and toolkits");
  options.SetExamples("  warpwatch workers\n  warpwatch workers --server localhost:7447");
  return {options, [](const Invocation& invocation) -> absl::StatusOr<int> {
            ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
            ASSIGN_OR_RETURN(const auto fleet, farm.Call(v1::ListWorkersRequest()));
            invocation.Print(fleet, RenderWorkers(fleet.workers()));
            return 0;
          }};
}

std::vector<CliCommand> WorkerCommands(Options& parent) {
  Options group = parent.AddCommand("worker", "Take workers out of service, or put them back");
  group.SetExamples("  warpwatch worker drain node-3\n  warpwatch worker resume node-3");
  const auto add_command = [&](const char* word, v1::WorkerAction action, const char* help,
                               const char* outcome) -> CliCommand {
    const auto names = std::make_shared<Strings>();
    Options options = group.AddCommand(word, help);
    options.Add("NAME", "", *names, /*separator=*/0, "The names of one or more workers");
    options.SetExamples(fmt::format("  warpwatch worker {} node-3", word));
    return {options, [=](const Invocation& invocation) -> absl::StatusOr<int> {
              v1::OrderWorkersRequest request;
              request.set_action(action);
              for (const std::string& name : *names) request.add_workers(ValidText(name));
              ASSIGN_OR_RETURN(const auto done, invocation.Call(request));
              invocation.Print(done,
                               fmt::format("{}: {}.\n", fmt::join(done.workers(), ", "), outcome));
              return 0;
            }};
  };
  return {add_command("drain", v1::WORKER_ACTION_DRAIN,
                      "Let a worker finish its tasks, and give it no new ones",
                      "draining; `warpwatch workers` shows when it is done"),
          add_command("resume", v1::WORKER_ACTION_RESUME,
                      "Let a worker take tasks again, on all of its GPUs", "resuming"),
          add_command("forget", v1::WORKER_ACTION_FORGET, "Remove an offline worker from the fleet",
                      "forgotten")};
}

}  // namespace warpwatch
