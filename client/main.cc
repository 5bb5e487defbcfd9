// The `warpwatch` command-line client.
#include <algorithm>
#include <vector>
#include "client/commands/command.h"
#include "client/console/console.h"
#include "client/job/outcome.h"
#include "client/local/saved_login.h"
#include "lib/files/locations.h"

namespace warpwatch {
namespace {

// These errors are for the user to fix. Any other error is a failure of the farm.
constexpr std::array kUserErrors = {absl::StatusCode::kInvalidArgument, absl::StatusCode::kNotFound,
                                    absl::StatusCode::kUnauthenticated,
                                    absl::StatusCode::kPermissionDenied};

absl::StatusOr<int> Run(const CliCommand& command, const std::string& format,
                        Invocation invocation) {
  ASSIGN_OR_RETURN(invocation.format, ParseFormat(format, command.formats));
  if (command.uses_login && (invocation.server.empty() || invocation.token.empty())) {
    ASSIGN_OR_RETURN(const SavedLogin login, ReadLogin());
    if (invocation.server.empty()) invocation.server = login.address;
    // The token goes to no other farm.
    if (invocation.token.empty() && invocation.server == login.address)
      invocation.token = login.token;
  }
  if (invocation.server == kLocalAddress) invocation.server.clear();
  return command.run(invocation);
}

int Main(Strings arguments) {
  Options options("warpwatch",
                  "Finds the CUDA kernels that got slower or broke between toolkits or flags.");
  options.SetExamples(
      "  warpwatch toolkit add 12.4 12.6\n"
      "  warpwatch submit my_kernels.cu --toolkit 12.4,12.6\n"
      "  warpwatch show 1 --kernel stencil");
  std::vector<CliCommand> commands = {
      SubmitCommand(options),  JobsCommand(options),        ShowCommand(options),
      LogsCommand(options),    CancelCommand(options),      DeleteCommand(options),
      InitCommand(options),    DiffCommand(options),        ExplainCommand(options),
      TuneCommand(options),    BundleCommand(options),      ImportCommand(options),
      HistoryCommand(options), RegressionsCommand(options), TriageCommand(options),
      CompareCommand(options), ImpactCommand(options),      OpenCommand(options),
      WorkersCommand(options)};
  for (const auto group : {SweepCommands, WorkerCommands, WebhookCommands, TokenCommands})
    std::ranges::move(group(options), std::back_inserter(commands));
  Options toolkit =
      options.AddCommand("toolkit", "Install or remove CUDA toolkits, or list the farm's");
  toolkit.SetExamples("  warpwatch toolkit add 12.4 12.6\n  warpwatch toolkit list");
  Options driver =
      options.AddCommand("driver", "Install a second driver, or list the farm's drivers");
  driver.SetExamples("  warpwatch driver add 13.2\n  warpwatch driver list");
  commands.insert(
      commands.end(),
      {ToolkitAddCommand(toolkit), ToolkitListCommand(toolkit), ToolkitRemoveCommand(toolkit),
       DriverAddCommand(driver), DriverListCommand(driver), UpCommand(options),
       DownCommand(options), StatusCommand(options), GcCommand(options), DoctorCommand(options),
       LoginCommand(options), LogoutCommand(options), AuditCommand(options),
       CompletionCommand(options), ManualCommand(options)});

  Invocation invocation{.server = EnvironmentVariable("WARPWATCH_SERVER"),
                        .token = EnvironmentVariable("WARPWATCH_TOKEN")};
  std::string format = "text";
  const auto add_common = [&](Options& command_options, const Formats& formats) {
    command_options.Add("--server", "ADDRESS", invocation.server,
                        "The farm, or \"local\" (default: $WARPWATCH_SERVER, the login, or local)");
    command_options.Add("--format", "FORMAT", format, "Output format: " + ListFormats(formats));
  };
  add_common(options, kPlainFormats);
  for (CliCommand& command : commands) add_common(command.options, command.formats);
  // In `submit`, the arguments after "--" belong to the program under test.
  const auto dashes = std::ranges::find(arguments, "--");
  const bool is_submit = std::find(arguments.begin(), dashes, "submit") != dashes;
  if (is_submit && dashes != arguments.end()) {
    invocation.program_arguments.assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }
  if (const auto status = options.Parse(arguments)) return *status;

  const auto chosen = std::ranges::find_if(commands, &Options::Chosen, &CliCommand::options);
  const absl::StatusOr<int> status = Run(*chosen, format, invocation);
  if (status.ok()) return *status;
  Tell("warpwatch: {}", Message(status.status()));
  const bool is_user_error = std::ranges::count(kUserErrors, status.status().code()) > 0;
  return is_user_error ? kExitBadInput : kExitFarmFailure;
}

}  // namespace
}  // namespace warpwatch

int main(int argc, char** argv) { return warpwatch::Main({argv + 1, argv + argc}); }
