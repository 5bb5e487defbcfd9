// The `token` subcommands and the `audit` command.
#include <absl/strings/ascii.h>
#include <unistd.h>

#include "client/commands/command.h"
#include "client/console/console.h"
#include "client/job/view.h"
#include "lib/report/table.h"
#include "warpwatch/v1/admin_service.pb.h"

namespace warpwatch {
namespace {

struct TokenCreate {
  void Declare(Options& options) {
    options.Add("NAME", "", name,
                "The token's owner; jobs and notes made with the token carry this name");
    options.Add("--role", "ROLE", role_name, "viewer, submitter, worker or administrator");
    options.SetExamples(
        "  warpwatch token create ada --role submitter\n  warpwatch token create rack-a --role "
        "worker");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    v1::Role role = v1::ROLE_UNSPECIFIED;
    const std::string full_name = role_name == "admin" ? "administrator" : role_name;
    v1::Role_Parse("ROLE_" + absl::AsciiStrToUpper(full_name), &role);
    if (role == v1::ROLE_UNSPECIFIED)
      return BadInput("--role must be viewer, submitter, worker or administrator");
    v1::CreateTokenRequest request;
    request.set_name(ValidText(name));
    request.set_role(role);
    ASSIGN_OR_RETURN(const auto made, invocation.Call(request));
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    Tell("This token is shown only once. Use it as: WARPWATCH_TOKEN=… {} --server {}",
         role == v1::ROLE_WORKER ? "warpwatch-worker" : "warpwatch status", farm.address());
    invocation.Print(made, made.token() + "\n");
    return 0;
  }

  std::string name, role_name;
};

struct TokenList {
  static void Declare(Options& options) { options.SetExamples("  warpwatch token list"); }

  static absl::StatusOr<int> Run(const Invocation& invocation) {
    ASSIGN_OR_RETURN(const auto list, invocation.Call(v1::ListTokensRequest()));
    Table table({"TOKEN", "ROLE", "CREATED", "STATE"});
    for (const v1::Token& token : list.tokens())
      table.Add({token.name(), RoleWord(token.role()), LocalTime(token.create_time()),
                 token.revoked() ? "revoked" : "valid"});
    invocation.Print(list, list.tokens().empty()
                               ? "No tokens; `warpwatch token create` creates one.\n"
                               : table.Render(WantsColour(STDOUT_FILENO)));
    return 0;
  }
};

struct TokenRevoke {
  void Declare(Options& options) {
    options.Add("NAME", "", name, "The token's name");
    options.SetExamples("  warpwatch token revoke ada");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    v1::RevokeTokenRequest request;
    request.set_name(ValidText(name));
    ASSIGN_OR_RETURN(const auto done, invocation.Call(request));
    invocation.Print(done, fmt::format("Token {} is revoked.\n", name));
    return 0;
  }

  std::string name;
};

struct Audit {
  void Declare(Options& options) {
    options.Add("--limit", "N", limit, "The maximum number of records to list (default 100)");
    options.Add("--before", "RECORD", before, "Only records older than this record");
    options.SetExamples("  warpwatch audit --limit 1000 --format json");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    if (limit < 1 || limit > 10'000) return BadInput("--limit must be from 1 to 10000");
    v1::ListAuditRequest request;
    request.set_limit(limit);
    request.set_before(before);
    ASSIGN_OR_RETURN(const auto list, invocation.Call(request));
    Table table({">RECORD", "TIME", "TOKEN", "FROM", "ACTION", "DETAIL"});
    for (const v1::AuditRecord& record : list.records())
      table.Add({std::to_string(record.record()), LocalTime(record.time()), record.caller(),
                 record.peer(), record.action(), record.detail()},
                Split(record.error(), "\n"));
    invocation.Print(list, table.Render(WantsColour(STDOUT_FILENO)));
    return 0;
  }

  std::int64_t limit = 100, before = 0;
};

}  // namespace

std::vector<CliCommand> TokenCommands(Options& parent) {
  Options group = parent.AddCommand("token", "Manage access tokens");
  group.SetExamples("  warpwatch token create ada --role submitter\n  warpwatch token revoke ada");
  return {MakeCommand<TokenCreate>(group.AddCommand("create", "Create a token and print it")),
          MakeCommand<TokenList>(group.AddCommand("list", "List tokens")),
          MakeCommand<TokenRevoke>(group.AddCommand("revoke", "Revoke a token"))};
}

CliCommand AuditCommand(Options& parent) {
  return MakeCommand<Audit>(
      parent.AddCommand("audit", "List who changed what, and who was refused"));
}

}  // namespace warpwatch
