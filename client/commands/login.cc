// The `login` and `logout` commands.

#include <unistd.h>

#include <iostream>
#include <iterator>

#include "client/commands/command.h"
#include "client/local/saved_login.h"
#include "lib/files/locations.h"
#include "warpwatch/v1/admin_service.pb.h"

namespace warpwatch {
namespace {

std::string AskForToken() {
  if (std::string token = EnvironmentVariable("WARPWATCH_TOKEN"); !token.empty()) return token;
  if (isatty(STDIN_FILENO) == 0) return {std::istreambuf_iterator<char>(std::cin), {}};
  const char* typed = getpass("Token: ");
  return typed != nullptr ? typed : "";
}

class Login {
 public:
  void Declare(Options& options) {
    options.Add("ADDRESS", "", address_, "The farm's address");
    options.SetExamples(
        "  warpwatch login farm.example.org:7447\n"
        "  warpwatch login farm.example.org:7447 <token.txt");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    const SavedLogin login{address_, std::string(Trim(AskForToken()))};
    if (login.token.empty()) return BadInput("no token was given");
    ASSIGN_OR_RETURN(
        const auto caller,
        Connection(login.address, login.token).Call(v1::GetCallerRequest(), {}, absl::Seconds(20)));
    RETURN_IF_ERROR(SaveLogin(login));
    invocation.Print(caller, fmt::format("Commands now use {}, as {} ({}).\n", login.address,
                                         caller.name(), RoleWord(caller.role())));
    return 0;
  }

 private:
  std::string address_;
};

}  // namespace

CliCommand LoginCommand(Options& parent) {
  CliCommand command = MakeCommand<Login>(
      parent.AddCommand("login", "Keep a farm's address and token for later commands"));
  command.uses_login = false;
  return command;
}

CliCommand LogoutCommand(Options& parent) {
  Options options = parent.AddCommand("logout", "Forget them, and use the local farm again");
  options.SetExamples("  warpwatch logout");
  return {options,
          [](const Invocation& invocation) -> absl::StatusOr<int> {
            RemoveAll(LoginFile());
            if (IsFile(LoginFile())) return FileError("remove", LoginFile());
            invocation.Print(v1::GetCallerResponse(), "No address or token is kept.\n");
            return 0;
          },
          kPlainFormats, /*uses_login=*/false};
}

}  // namespace warpwatch
