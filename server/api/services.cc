#include "server/api/services.h"

#include "lib/status/exceptions.h"

namespace warpwatch {
namespace {

absl::StatusOr<Caller> IdentifyCaller(Site& site, const grpc::ServerContextBase& context) {
  const Strings words = Split(HeaderOf(context, "authorization"), " ");
  const bool is_socket_owner =
      words.empty() && site.trusts_socket && context.peer().starts_with("unix:");
  if (is_socket_owner) return Caller{.role = v1::ROLE_ADMINISTRATOR};
  const bool has_bearer_token = words.size() == 2 && Lower(words[0]) == "bearer";
  return site.gate.Identify(has_bearer_token ? words[1] : "");
}

}  // namespace

std::string HeaderOf(const grpc::ServerContextBase& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return "";
  return {found->second.begin(), found->second.end()};
}

absl::StatusOr<Caller> Authorize(Site& site, const grpc::ServerContextBase& context,
                                 const std::string& method) {
  absl::StatusOr<Caller> caller = IdentifyCaller(site, context);
  const absl::Status allowed = caller.ok() ? Gate::Allow(*caller, method) : caller.status();
  if (allowed.ok()) return caller;
  site.gate.Audit(caller.value_or(Caller()), context.peer(), method, /*detail=*/"", allowed);
  return allowed;
}

grpc::Status ServeCall(Site& site, const grpc::ServerContextBase& context, const char* method,
                       const std::function<absl::Status(CallContext&)>& handle) {
  const absl::StatusOr<Caller> caller = Authorize(site, context, method);
  if (!caller.ok()) return ToGrpc(caller.status());
  CallContext call{*caller};
  const absl::Status outcome = CatchExceptions([&] { return handle(call); });
  site.gate.Audit(*caller, context.peer(), method, call.audit_detail, outcome);
  return ToGrpc(outcome);
}

}  // namespace warpwatch
