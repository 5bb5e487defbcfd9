#include <google/protobuf/util/json_util.h>
#include <unistd.h>

#include "client/commands/command.h"
#include "client/console/console.h"
#include "client/local/local_farm.h"
#include "lib/files/locations.h"
#include "lib/process/process.h"
#include "lib/report/table.h"
#include "warpwatch/v1/admin_service.pb.h"
#include "warpwatch/v1/cli.pb.h"

namespace warpwatch {
namespace {

v1::Diagnostic CheckConnection(const Invocation& invocation) {
  v1::Diagnostic check;
  check.set_name("connection");
  const auto farm = invocation.Connect();
  const auto caller =
      farm.ok() ? farm->Call(v1::GetCallerRequest(), {}, absl::Seconds(15)) : farm.status();
  check.set_ok(caller.ok());
  if (caller.ok()) {
    check.set_detail(invocation.local()
                         ? "the local farm answers"
                         : fmt::format("{} answers, and knows {} as {}", invocation.server,
                                       caller->name(),
                                       Split(Lower(v1::Role_Name(caller->role())), "_").back()));
    return check;
  }
  check.set_detail(ValidText(Message(caller.status())));
  check.set_remedy(invocation.local() ? "Mend what it names, and run `warpwatch up`."
                   : absl::IsUnauthenticated(caller.status())
                       ? "Put a token in WARPWATCH_TOKEN; an administrator makes one with "
                         "`warpwatch token create`."
                       : "Check that the server runs and that its port is open. With TLS, use a "
                         "host name that its certificate has, and the whole token.");
  return check;
}

absl::StatusOr<v1::Diagnosis> CheckMachine(const Invocation& invocation) {
  SetLiveLine("Checking this machine");
  Command command{{InstallRoot() / "bin/warpwatch-worker", "--check"}};
  if (invocation.local()) command.arguments.insert(command.arguments.end(), {"--share", "/"});
  ASSIGN_OR_RETURN(const std::string printed, OutputOf(command));
  v1::Diagnosis diagnosis;
  if (!google::protobuf::util::JsonStringToMessage(
           printed.substr(std::min(printed.find("{\n"), printed.size())), &diagnosis)
           .ok())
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
  return std::ranges::all_of(diagnosis.checks(), &v1::Diagnostic::ok) ? 0 : 3;
}

}  // namespace

CliCommand DoctorCommand(Options& parent) {
  Options options =
      parent.AddCommand("doctor", "Check this machine and its connection, and say what to mend");
  options.SetExamples(
      "  warpwatch doctor\n  warpwatch doctor --server https://farm.example.org:7447");
  const auto only_connection = std::make_shared<bool>();
  options.Add("--connection", *only_connection, "Check only that, and leave the GPU alone");
  return {options, [only_connection](const Invocation& invocation) {
            return Diagnose(invocation, *only_connection);
          }};
}

}  // namespace warpwatch
