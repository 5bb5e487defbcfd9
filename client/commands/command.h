// What the commands of `warpwatch` have in common.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "lib/compare/gates.h"
#include "lib/options/options.h"
#include "lib/rpc/connection.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// What every command takes.
struct Invocation {
  // Empty: the local farm.
  std::string server;
  std::string format = "text";
  // What followed "--".
  Strings program_arguments;

  bool local() const { return server.empty(); }

  // Starts the local farm, if that is meant and is not running.
  absl::StatusOr<Connection> Connect() const;

  // To be called while waiting. It restarts what dies of the local farm, and fails after `down`.
  std::function<absl::Status()> Keeper() const;

  // Prints the command's result, in the format that was asked for.
  void Print(const google::protobuf::Message& result, const std::string& text) const;

  // The same for comparisons, which have more formats.
  absl::Status PrintReport(const v1::GetReportResponse& report, const std::string& text,
                           const Verdicts& fail_on) const;

  // Connects, and makes one call.
  template <class Request>
  auto Call(const Request& request) const -> decltype(std::declval<Connection>().Call(request)) {
    ASSIGN_OR_RETURN(const Connection farm, Connect());
    return farm.Call(request, {}, absl::Minutes(15));
  }
};

struct CliCommand {
  Options options;
  // Gives the exit status.
  std::function<absl::StatusOr<int>(const Invocation&)> run;
  Strings formats = {"text", "json"};
};

inline const Strings kTableFormats = {"text", "json", "csv"};
inline const Strings kReportFormats = {"text", "json", "markdown", "junit", "csv", "html"};

// Lists are often written with spaces after their commas.
Strings Trimmed(const Strings& words);

// Makes a command of a type that has Declare(Options&) and Run(const Invocation&).
template <class Type>
CliCommand MakeCommand(Options options, Strings formats = {"text", "json"}) {
  const auto command = std::make_shared<Type>();
  command->Declare(options);
  return {options, [command](const Invocation& invocation) { return command->Run(invocation); },
          std::move(formats)};
}

CliCommand SubmitCommand(Options& parent);
CliCommand JobsCommand(Options& parent);
CliCommand ShowCommand(Options& parent);
CliCommand LogsCommand(Options& parent);
CliCommand CancelCommand(Options& parent);
CliCommand InitCommand(Options& parent);
CliCommand DiffCommand(Options& parent);
CliCommand ExplainCommand(Options& parent);
CliCommand BundleCommand(Options& parent);
CliCommand DriverAddCommand(Options& parent);
CliCommand DriverListCommand(Options& parent);
CliCommand WorkersCommand(Options& parent);
CliCommand ToolkitAddCommand(Options& parent);
CliCommand ToolkitListCommand(Options& parent);
CliCommand UpCommand(Options& parent);
CliCommand DownCommand(Options& parent);
CliCommand StatusCommand(Options& parent);
CliCommand ImportCommand(Options& parent);
CliCommand HistoryCommand(Options& parent);
CliCommand CompareCommand(Options& parent);
CliCommand ImpactCommand(Options& parent);
CliCommand RegressionsCommand(Options& parent);
CliCommand TriageCommand(Options& parent);
CliCommand OpenCommand(Options& parent);
CliCommand DoctorCommand(Options& parent);
CliCommand AuditCommand(Options& parent);
CliCommand CompletionCommand(Options& parent);
CliCommand ManualCommand(Options& parent);

// Each of these adds a command that has commands of its own.
std::vector<CliCommand> SweepCommands(Options& parent);
std::vector<CliCommand> WebhookCommands(Options& parent);
std::vector<CliCommand> TokenCommands(Options& parent);
std::vector<CliCommand> WorkerCommands(Options& parent);

}  // namespace warpwatch
