#include <re2/re2.h>

#include "lib/text/version.h"
#include "lib/toolkit/libraries.h"
#include "lib/url/url.h"
#include "server/api/services.h"
#include "server/history/expiry.h"
#include "server/store/retention.h"
#include "server/store/webhooks.h"
#include "warpwatch/v1/admin_service.grpc.pb.h"

namespace warpwatch {
namespace {

// The part of a webhook's URL that is safe to show. It is empty if the URL is invalid.
std::string OriginOf(const std::string& text) {
  const std::optional<HttpUrl> url = ParseHttpUrl(text);
  return url ? url->Origin() : "";
}

class AdminService : public v1::AdminService::Service {
 public:
  explicit AdminService(Site& site) : site_(site), database_(site.database) {}

  WARPWATCH_CALL(GetCaller) {
    response.set_name(call.caller.name);
    response.set_role(call.caller.role);
    response.set_web_url(site_.web_url);
    return absl::OkStatus();
  }

  WARPWATCH_CALL(CreateTicket) {
    if (site_.web_url.empty())
      return absl::FailedPreconditionError("this server has no web pages; start it with --web");
    // The path goes into the link unescaped, and must not be able to redirect to another site.
    if (!RE2::FullMatch(request.path(), R"((/\w[\w/-]*|/)?)"))
      return BadInput("\"{}\" is not the path of a page", request.path());
    constexpr absl::Duration kTicketLifetime = absl::Minutes(2);
    ASSIGN_OR_RETURN(const std::string ticket,
                     CreateSignIn(database_, SignInKind::kTicket, call.caller, kTicketLifetime));
    response.set_url(
        fmt::format("{}/sign-in?ticket={}&next={}", site_.web_url, ticket, request.path()));
    return absl::OkStatus();
  }

  WARPWATCH_CALL(CreateToken) {
    call.audit_detail = fmt::format("{} as {}", request.name(), RoleName(request.role()));
    ASSIGN_OR_RETURN(const std::string token,
                     warpwatch::CreateToken(database_, request.name(), request.role()));
    response.set_token(token + site_.token_suffix);
    return absl::OkStatus();
  }

  WARPWATCH_CALL(ListTokens) {
    ASSIGN_OR_RETURN(response, warpwatch::ListTokens(database_));
    return absl::OkStatus();
  }

  WARPWATCH_CALL(RevokeToken) {
    call.audit_detail = request.name();
    return warpwatch::RevokeToken(database_, request.name());
  }

  WARPWATCH_CALL(ListAudit) {
    ASSIGN_OR_RETURN(response, warpwatch::ListAudit(database_, request));
    return absl::OkStatus();
  }

  WARPWATCH_CALL(AddWebhook) {
    const std::string origin = OriginOf(request.webhook().url());
    call.audit_detail = origin;
    if (origin.empty()) return BadInput("a webhook's address must be an http or https URL");
    response.set_secret(RandomToken());
    ASSIGN_OR_RETURN(const std::int64_t number,
                     InsertWebhook(database_, request.webhook(), response.secret()));
    response.set_webhook(number);
    return absl::OkStatus();
  }

  WARPWATCH_CALL(ListWebhooks) {
    ASSIGN_OR_RETURN(const auto webhooks, warpwatch::ListWebhooks(database_));
    for (const v1::Webhook& webhook : webhooks) {
      v1::Webhook& shown = *response.add_webhooks();
      shown = webhook;
      shown.set_url(OriginOf(webhook.url()));
    }
    return absl::OkStatus();
  }

  WARPWATCH_CALL(RemoveWebhook) {
    call.audit_detail = fmt::format("webhook {}", request.webhook());
    return warpwatch::RemoveWebhook(database_, request.webhook());
  }

  WARPWATCH_CALL(OrderWorkers) {
    call.audit_detail = request.ShortDebugString();
    if (request.action() == v1::WORKER_ACTION_UNSPECIFIED ||
        !v1::WorkerAction_IsValid(request.action()))
      return BadInput("the request has no valid action for the workers");
    for (const std::string& version : request.toolkits()) {
      if (VersionNumbers(version).empty())
        return BadInput("\"{}\" is not a toolkit version", version);
    }
    for (const std::string& library : request.libraries())
      RETURN_IF_ERROR(FindCudaLibrary(library));
    ASSIGN_OR_RETURN(const Strings names, warpwatch::OrderWorkers(database_, request));
    response.mutable_workers()->Add(names.begin(), names.end());
    return absl::OkStatus();
  }

  WARPWATCH_CALL(GetDiskUse) {
    ASSIGN_OR_RETURN(const std::int64_t bytes, DatabaseBytes(database_));
    response.set_database_bytes(bytes);
    return absl::OkStatus();
  }

  WARPWATCH_CALL(CollectGarbage) {
    call.audit_detail = request.ShortDebugString();
    v1::OrderWorkersRequest order;
    order.set_action(v1::WORKER_ACTION_EMPTY_CACHE);
    if (!request.dry_run()) RETURN_IF_ERROR(warpwatch::OrderWorkers(database_, order));
    ASSIGN_OR_RETURN(response, warpwatch::CollectGarbage(database_, request, site_.keep));
    return absl::OkStatus();
  }

 private:
  Site& site_;
  Database& database_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAdminService(Site& site) {
  return std::make_unique<AdminService>(site);
}

}  // namespace warpwatch
