// Stores tokens, browser sign-ins and the audit log. Only the digest of a secret is stored.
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
  // The token's id. It is 0 for the owner of a trusted socket, who may do anything.
  std::int64_t token = 0;

  bool IsSocketOwner() const { return token == 0; }
};

// Returns the role as users write it, such as "viewer".
std::string RoleName(v1::Role role);

// Returns the secret token, which cannot be retrieved later.
absl::StatusOr<std::string> CreateToken(Database& database, const std::string& name, v1::Role role);
absl::Status RevokeToken(Database& database, const std::string& name);
absl::StatusOr<v1::ListTokensResponse> ListTokens(Database& database);

// Returns the callers of unrevoked tokens, keyed by digest. A non-empty `digest` selects one token.
absl::StatusOr<std::map<std::string, Caller>> ValidTokens(Database& database,
                                                          const std::string& digest = "");

// Returns the secret that the browser must present.
absl::StatusOr<std::string> CreateSignIn(Database& database, SignInKind kind, const Caller& caller,
                                         absl::Duration lifetime);
// Returns nothing if the sign-in is unknown or expired, or if its token is revoked. Finding a
// ticket deletes it.
absl::StatusOr<std::optional<Caller>> FindSignIn(Database& database, SignInKind kind,
                                                 const std::string& secret);

absl::Status EndSignIn(Database& database, const std::string& secret);

absl::Status AddToAudit(Database& database, const v1::AuditRecord& record);
absl::StatusOr<v1::ListAuditResponse> ListAudit(Database& database,
                                                const v1::ListAuditRequest& request);

}  // namespace warpwatch
