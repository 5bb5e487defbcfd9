#include <google/protobuf/util/json_util.h>
#include <unistd.h>

#include "client/commands/command.h"
#include "client/console/console.h"
#include "client/job/outcome.h"
#include "client/local/local_farm.h"
#include "lib/files/locations.h"
#include "lib/process/process.h"
#include "lib/report/table.h"
#include "warpwatch/v1/admin_service.pb.h"
#include "warpwatch/v1/cli.pb.h"

namespace warpwatch {
namespace {

const char* ConnectionRemedy(const Invocation& invocation, const absl::Status& error) {
  if (invocation.local()) return "Fix this error, and then run `warpwatch up`.";
  if (absl::IsUnauthenticated(error))
    return "Run `warpwatch login`, or set WARPWATCH_TOKEN to a token. An administrator creates one "
           "with `warpwatch token "
           "create`.";
  return "Check that the server is running and that its port is open. With TLS, use a host name "
         "that its certificate lists, and copy the whole token.";
}

v1::Diagnostic CheckConnection(const Invocation& invocation) {
  v1::Diagnostic check;
  check.set_name("connection");
  const auto farm = invocation.Connect();
  const auto caller =
      farm.ok() ? farm->Call(v1::GetCallerRequest(), {}, absl::Seconds(15)) : farm.status();
  check.set_ok(caller.ok());
  if (!caller.ok()) {
    check.set_detail(ValidText(Message(caller.status())));
    check.set_remedy(ConnectionRemedy(invocation, caller.status()));
  } else if (invocation.local()) {
    check.set_detail("the local farm is reachable");
  } else {
    check.set_detail(fmt::format("{} is reachable, and token {} has the role {}", invocation.server,
                                 caller->name(), RoleWord(caller->role())));
  }
  return check;
}

absl::StatusOr<v1::Diagnosis> CheckMachine(const Invocation& invocation) {
  SetLiveLine("Checking this machine");
  Command command{{InstallRoot() / "bin/warpwatch-worker", "--check"}};
  if (invocation.local()) command.arguments.insert(command.arguments.end(), {"--share", "/"});
  ASSIGN_OR_RETURN(const std::string printed, OutputOf(command));
  v1::Diagnosis diagnosis;
  // Log lines may precede the JSON.
  const std::size_t json_start = std::min(printed.find("{\n"), printed.size());
  if (!google::protobuf::util::JsonStringToMessage(printed.substr(json_start), &diagnosis).ok())
    return Failure("warpwatch-worker --check printed {}", FirstLines(printed, 3));
  return diagnosis;
}

absl::StatusOr<int> Diagnose(const Invocation& invocation, bool only_connection) {
  ASSIGN_OR_RETURN(v1::Diagnosis diagnosis,
                   only_connection ? v1::Diagnosis() : CheckMachine(invocation));
  *diagnosis.add_checks() = CheckConnection(invocation);
  Table table({"STATE", "CHECK"});
  for (const v1::Diagnostic& check : diagnosis.checks())
    table.Add({check.ok() ? "ok" : "PROBLEM", check.name()},
              Split(check.detail() + "\n" + check.remedy(), "\n"),
              check.ok() ? Colour::kGreen : Colour::kRed);
  invocation.Print(diagnosis, table.Render(WantsColour(STDOUT_FILENO)));
  return std::ranges::all_of(diagnosis.checks(), &v1::Diagnostic::ok) ? 0 : kExitFarmFailure;
}

}  // namespace

CliCommand DoctorCommand(Options& parent) {
  Options options =
      parent.AddCommand("doctor", "Check this machine and its connection, and suggest fixes");
  options.SetExamples(
      "  warpwatch doctor\n  warpwatch doctor --server https://farm.example.org:7447");
  const auto only_connection = std::make_shared<bool>();
  options.Add("--connection", *only_connection, "Check only the connection, without using the GPU");
  return {options, [only_connection](const Invocation& invocation) {
            return Diagnose(invocation, *only_connection);
          }};
}

}  // namespace warpwatch
