// Tokens, browsers' sign-ins, and the audit log. No secret is stored, only its digest.
#pragma once

#include <map>
#include <optional>

#include "server/store/database.h"
#include "server/store/stored_enums.h"
#include "warpwatch/v1/admin_service.pb.h"

namespace warpwatch {

struct Caller {
  std::string name;
  v1::Role role = v1::ROLE_UNSPECIFIED;
  // 0: the owner of a trusted socket, who may do anything.
  std::int64_t token = 0;
};

// "viewer".
std::string RoleName(v1::Role role);

// Returns the token.
absl::StatusOr<std::string> CreateToken(Database& database, const std::string& name, v1::Role role);
absl::Status RevokeToken(Database& database, const std::string& name);
absl::StatusOr<v1::ListTokensResponse> ListTokens(Database& database);

// By digest: all, or only the one that has this digest.
absl::StatusOr<std::map<std::string, Caller>> ValidTokens(Database& database,
                                                          const std::string& digest = "");

// Returns the secret that the browser must present.
absl::StatusOr<std::string> CreateSignIn(Database& database, SignInKind kind, const Caller& caller,
                                         absl::Duration life);
// Empty if it has expired, or its token is revoked. A ticket is used up.
absl::StatusOr<std::optional<Caller>> FindSignIn(Database& database, SignInKind kind,
                                                 const std::string& secret);

absl::Status AddToAudit(Database& database, const v1::AuditRecord& record);
absl::StatusOr<v1::ListAuditResponse> ListAudit(Database& database,
                                                const v1::ListAuditRequest& request);

}  // namespace warpwatch
