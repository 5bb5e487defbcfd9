// What the commands of `warpwatch` have in common.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "client/commands/format.h"
#include "lib/compare/gates.h"
#include "lib/options/options.h"
#include "lib/rpc/connection.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// The options that every command accepts.
struct Invocation {
  // If this is empty, the command uses the local farm.
  std::string server;
  std::string token;
  Format format = Format::kText;
  // The arguments after "--".
  Strings program_arguments;

  bool local() const { return server.empty(); }

  // Connects to the farm. The local farm is started first if it is not running.
  absl::StatusOr<Connection> Connect() const;

  // Returns a function to call periodically while waiting. It restarts any process of the local
  // farm that has died, and fails once `warpwatch down` has stopped the farm.
  std::function<absl::Status()> KeepAlive() const;

  // Prints `result` as JSON if that format was requested, and prints `text` otherwise.
  void Print(const google::protobuf::Message& result, const std::string& text) const;

  // Like Print, but supports all of kReportFormats.
  absl::Status PrintReport(const v1::GetReportResponse& report, const std::string& text,
                           const FailOn& fail_on) const;

  // Connects, and makes one call.
  template <class Request>
  auto Call(const Request& request) const -> decltype(std::declval<Connection>().Call(request)) {
    ASSIGN_OR_RETURN(const Connection farm, Connect());
    return farm.Call(request, {}, absl::Minutes(15));
  }
};

struct CliCommand {
  Options options;
  // Returns the exit status.
  std::function<absl::StatusOr<int>(const Invocation&)> run;
  Formats formats = kPlainFormats;
  // Whether the saved login applies to it.
  bool uses_login = true;
};

// A job as the user names it: by its number, or as "last".
class JobArgument {
 public:
  void Declare(Options& options) { options.Add("JOB", "", text_, "The job's number, or last"); }
  void DeclareOptional(Options& options, const std::string& help) {
    options.Add("[JOB]", "", text_, help);
  }

  bool empty() const { return text_.empty(); }
  absl::StatusOr<std::int64_t> Number(const Invocation& invocation) const;

 private:
  std::string text_;
};

// Trims each word and drops empty ones, since users often write a space after a list's commas.
Strings Trimmed(const Strings& words);

// Returns a role's name as users write it, such as "viewer".
std::string RoleWord(v1::Role role);

// Makes a command from a type that has Declare(Options&) and Run(const Invocation&).
template <class Type>
CliCommand MakeCommand(Options options, Formats formats = kPlainFormats) {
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
CliCommand DeleteCommand(Options& parent);
CliCommand GcCommand(Options& parent);
CliCommand InitCommand(Options& parent);
CliCommand DiffCommand(Options& parent);
CliCommand ExplainCommand(Options& parent);
CliCommand TuneCommand(Options& parent);
CliCommand BundleCommand(Options& parent);
CliCommand DriverAddCommand(Options& parent);
CliCommand DriverListCommand(Options& parent);
CliCommand WorkersCommand(Options& parent);
CliCommand ToolkitAddCommand(Options& parent);
CliCommand ToolkitListCommand(Options& parent);
CliCommand ToolkitRemoveCommand(Options& parent);
CliCommand LoginCommand(Options& parent);
CliCommand LogoutCommand(Options& parent);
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

// Each of these adds a group of subcommands.
std::vector<CliCommand> SweepCommands(Options& parent);
std::vector<CliCommand> WebhookCommands(Options& parent);
std::vector<CliCommand> TokenCommands(Options& parent);
std::vector<CliCommand> WorkerCommands(Options& parent);

}  // namespace warpwatch
