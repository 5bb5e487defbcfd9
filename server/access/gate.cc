#include "server/access/gate.h"

#include <spdlog/spdlog.h>

#include "lib/blobs/digest.h"

namespace warpwatch {
namespace {

// A revoked token keeps working for at most this long.
constexpr absl::Duration kTokenCacheLifetime = absl::Seconds(1);
// Without a limit, an unauthenticated caller could fill the database with audit records.
constexpr int kMaxAuditedRefusalsPerMinute = 60;

enum RoleBit { kViewer = 1, kSubmitter = 2, kAdministrator = 4, kWorker = 8 };
constexpr int kReaders = kViewer | kSubmitter | kAdministrator;
constexpr int kWriters = kSubmitter | kAdministrator;

constexpr bool kAudited = true;

struct Rule {
  // The RoleBits that are allowed.
  int roles;
  bool audited = false;
};

const std::map<std::string, Rule>& Rules() {
  static const std::map<std::string, Rule> rules = {
      {"GetCaller", {kReaders | kWorker}},
      {"CreateTicket", {kReaders}},
      {"SignIn", {kReaders, kAudited}},
      {"GetJob", {kReaders}},
      {"GetReport", {kReaders}},
      {"ListJobs", {kReaders}},
      {"ReadLog", {kReaders}},
      {"ListWorkers", {kReaders}},
      {"GetDiskUse", {kReaders}},
      {"GetInvestigation", {kReaders}},
      {"ListSweeps", {kReaders}},
      {"GetNight", {kReaders}},
      {"GetHistory", {kReaders}},
      {"CompareHistory", {kReaders}},
      {"ListRegressions", {kReaders}},

      {"SubmitJob", {kWriters, kAudited}},
      {"CancelJob", {kWriters, kAudited}},
      {"DeleteJob", {kWriters, kAudited}},
      {"StartInvestigation", {kWriters, kAudited}},
      {"AddSweep", {kWriters, kAudited}},
      {"ChangeSweep", {kWriters, kAudited}},
      {"ImportResults", {kWriters, kAudited}},
      {"TriageRegression", {kWriters, kAudited}},

      {"FindMissingBlobs", {kWriters | kWorker}},
      {"UploadBlob", {kWriters | kWorker}},
      {"UploadBlobs", {kWriters | kWorker}},
      {"JoinBlobs", {kWriters | kWorker}},
      {"DownloadBlob", {kWriters | kWorker}},
      {"DownloadBlobs", {kWriters | kWorker}},

      {"RegisterWorker", {kWorker, kAudited}},
      {"Heartbeat", {kWorker}},
      {"ClaimTask", {kWorker}},
      {"AppendLog", {kWorker}},
      {"FinishTask", {kWorker}},

      {"CreateToken", {kAdministrator, kAudited}},
      {"ListTokens", {kAdministrator}},
      {"RevokeToken", {kAdministrator, kAudited}},
      {"ListAudit", {kAdministrator}},
      {"AddWebhook", {kAdministrator, kAudited}},
      {"ListWebhooks", {kAdministrator}},
      {"RemoveWebhook", {kAdministrator, kAudited}},
      {"CollectGarbage", {kAdministrator, kAudited}},
      {"OrderWorkers", {kAdministrator, kAudited}},
  };
  return rules;
}

int RoleBitsOf(const Caller& caller) {
  switch (caller.role) {
    case v1::ROLE_VIEWER:
      return kViewer;
    case v1::ROLE_SUBMITTER:
      return kSubmitter;
    case v1::ROLE_WORKER:
      return kWorker;
    case v1::ROLE_ADMINISTRATOR:
      // The owner of a trusted socket also runs the local farm's worker.
      return caller.IsSocketOwner() ? kAdministrator | kWorker : kAdministrator;
    default:
      return 0;
  }
}

// Names the least privileged of `roles`, for an error message.
const char* DescribeRoles(int roles) {
  if ((roles & kViewer) != 0) return "viewers";
  if ((roles & kSubmitter) != 0) return "submitters";
  if (roles == kWorker) return "workers";
  return "administrators";
}

bool IsAudited(const std::string& action) {
  const auto rule = Rules().find(action);
  return rule != Rules().end() && rule->second.audited;
}

}  // namespace

absl::StatusOr<Caller> Gate::Identify(std::string_view token) {
  if (token.empty())
    return absl::UnauthenticatedError("this farm needs a token; put one in WARPWATCH_TOKEN");
  // A token may be followed by a dot and the server's certificate, which is not part of the secret.
  const std::string digest = Digest(token.substr(0, token.find('.')));
  {
    const std::lock_guard lock(mutex_);
    if (absl::AbsDuration(absl::Now() - tokens_loaded_at_) > kTokenCacheLifetime) {
      ASSIGN_OR_RETURN(tokens_, ValidTokens(database_));
      tokens_loaded_at_ = absl::Now();
    }
    if (const auto known = tokens_.find(digest); known != tokens_.end()) return known->second;
  }
  // The token may have been created since the cache was loaded.
  ASSIGN_OR_RETURN(const auto found, ValidTokens(database_, digest));
  if (found.empty())
    return absl::UnauthenticatedError("the token is not one of this farm's, or is revoked");
  return found.begin()->second;
}

absl::Status Gate::Allow(const Caller& caller, const std::string& action) {
  const auto rule = Rules().find(action);
  const int roles = rule == Rules().end() ? 0 : rule->second.roles;
  if ((roles & RoleBitsOf(caller)) != 0) return absl::OkStatus();
  return Error(absl::StatusCode::kPermissionDenied, "token {} has the role {}, and {} is for {}",
               caller.name, RoleName(caller.role), action, DescribeRoles(roles));
}

void Gate::Audit(const Caller& caller, const std::string& peer, const std::string& action,
                 const std::string& detail, const absl::Status& outcome) {
  const bool refused = absl::IsUnauthenticated(outcome) || absl::IsPermissionDenied(outcome);
  if (!refused && !IsAudited(action)) return;
  // The database is down, so the record could not be stored either.
  if (absl::IsUnavailable(outcome)) return;
  if (refused) {
    const std::lock_guard lock(mutex_);
    if (absl::Now() > refusal_window_start_ + absl::Minutes(1)) {
      refusal_window_start_ = absl::Now();
      refusals_in_window_ = 0;
    }
    ++refusals_in_window_;
    if (refusals_in_window_ > kMaxAuditedRefusalsPerMinute) return;
  }
  v1::AuditRecord record;
  record.set_caller(caller.name);
  record.set_peer(ValidText(peer));
  record.set_action(action);
  record.set_detail(detail);
  record.set_error(Message(outcome));
  if (const absl::Status added = AddToAudit(database_, record); !added.ok())
    spdlog::warn("cannot add to the audit log: {}: {}", record.ShortDebugString(), Message(added));
}

absl::Status RequireOwner(const Caller& caller, const std::string& owner, const std::string& what) {
  if (caller.role == v1::ROLE_ADMINISTRATOR || caller.name == owner) return absl::OkStatus();
  return Error(absl::StatusCode::kPermissionDenied,
               "{} belongs to {}; only that user or an administrator may change it", what, owner);
}

}  // namespace warpwatch
