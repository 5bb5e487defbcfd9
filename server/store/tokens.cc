#include "server/store/tokens.h"

#include <re2/re2.h>

#include "lib/blobs/digest.h"

namespace warpwatch {
namespace {

Caller CallerFromRow(const Row& row) {
  return {.name = row.Text("name"),
          .role = FromStoredName<v1::Role>(row.Text("role")),
          .token = row.Integer("id")};
}

}  // namespace

std::string RoleName(v1::Role role) { return StoredName(role); }

absl::StatusOr<std::string> CreateToken(Database& database, const std::string& name,
                                        v1::Role role) {
  constexpr std::size_t kMaxNameBytes = 100;
  // Sweeps submit jobs as "sweep NAME". Forbidding spaces keeps a token from impersonating one.
  if (name.size() > kMaxNameBytes || !RE2::FullMatch(name, R"([\pL\pN_.@+-]+)"))
    return BadInput("a token's name must be 1 to {} letters, digits or characters from _.@+-",
                    kMaxNameBytes);
  if (role == v1::ROLE_UNSPECIFIED || !v1::Role_IsValid(role))
    return BadInput("a token needs a role");
  std::string token = "ww_" + RandomToken();
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
    const bool inserted = transaction.HasRows(
        "INSERT INTO tokens (name, role, digest) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING "
        "RETURNING id",
        {name, RoleName(role), Digest(token)});
    if (inserted) return absl::OkStatus();
    return BadInput("there is a token named {}; revoke it, or choose another name", name);
  }));
  return token;
}

absl::Status RevokeToken(Database& database, const std::string& name) {
  return database.Transact([&](Transaction& transaction) {
    const bool revoked = transaction.HasRows(R"(
        UPDATE tokens SET revoked_at = farm_now() WHERE name = $1 AND revoked_at IS NULL RETURNING id)",
                                             {name});
    if (revoked) return absl::OkStatus();
    return Error(absl::StatusCode::kNotFound,
                 "there is no valid token {}; `warpwatch token list` lists them", name);
  });
}

absl::StatusOr<v1::ListTokensResponse> ListTokens(Database& database) {
  return database.With<v1::ListTokensResponse>([](Transaction& transaction) {
    const Rows rows = transaction.Query(R"(
        SELECT name, role, extract(epoch FROM created_at) AS created_at, revoked_at IS NOT NULL AS revoked
        FROM tokens ORDER BY name, id)");
    v1::ListTokensResponse list;
    for (const Row& row : rows) {
      v1::Token& token = *list.add_tokens();
      token.set_name(row.Text("name"));
      token.set_role(FromStoredName<v1::Role>(row.Text("role")));
      token.mutable_create_time()->set_seconds(row.Integer("created_at"));
      token.set_revoked(row.Boolean("revoked"));
    }
    return list;
  });
}

absl::StatusOr<std::map<std::string, Caller>> ValidTokens(Database& database,
                                                          const std::string& digest) {
  return database.With<std::map<std::string, Caller>>([&](Transaction& transaction) {
    const Rows rows = transaction.Query(R"(
        SELECT digest, name, role, id FROM tokens WHERE revoked_at IS NULL AND ($1 = '' OR digest = $1))",
                                        {digest});
    std::map<std::string, Caller> callers;
    for (const Row& row : rows) callers[row.Text("digest")] = CallerFromRow(row);
    return callers;
  });
}

absl::StatusOr<std::string> CreateSignIn(Database& database, SignInKind kind, const Caller& caller,
                                         absl::Duration lifetime) {
  std::string secret = RandomToken();
  RETURN_IF_ERROR(database.Query(R"(
      WITH expired AS (DELETE FROM sign_ins WHERE expires_at < farm_now())
      INSERT INTO sign_ins VALUES ($1, $2, nullif($3::bigint, 0), farm_now() + $4))",
                                 {Digest(secret), StoredName(kind), caller.token, lifetime}));
  return secret;
}

absl::StatusOr<std::optional<Caller>> FindSignIn(Database& database, SignInKind kind,
                                                 const std::string& secret) {
  return database.With<std::optional<Caller>>(
      [&](Transaction& transaction) -> std::optional<Caller> {
        // A sign-in without a token belongs to the owner of a trusted socket, who is an
        // administrator.
        const Rows rows = transaction.Query(R"(
            WITH used AS (DELETE FROM sign_ins WHERE digest = $1 AND kind = 'ticket' AND kind = $2 RETURNING digest)
            SELECT name, coalesce(role, 'administrator') AS role, id FROM sign_ins LEFT JOIN tokens ON id = token_id
            WHERE sign_ins.digest = $1 AND kind = $2 AND expires_at > farm_now() AND revoked_at IS NULL
              AND (kind = 'session' OR EXISTS (SELECT FROM used)))",
                                            {Digest(secret), StoredName(kind)});
        if (rows.empty()) return std::nullopt;
        return CallerFromRow(rows[0]);
      });
}

absl::Status EndSignIn(Database& database, const std::string& secret) {
  return database.Query("DELETE FROM sign_ins WHERE digest = $1", {Digest(secret)});
}

absl::Status AddToAudit(Database& database, const v1::AuditRecord& record) {
  return database.Query(
      "INSERT INTO audit (caller, peer, action, detail, error) VALUES ($1, $2, $3, $4, $5)",
      {record.caller(), record.peer(), record.action(), FirstLines(record.detail(), 1),
       FirstLines(record.error(), 1)});
}

absl::StatusOr<v1::ListAuditResponse> ListAudit(Database& database,
                                                const v1::ListAuditRequest& request) {
  constexpr std::uint32_t kDefaultLimit = 100;
  constexpr std::uint32_t kMaxLimit = 10'000;
  const std::uint32_t limit =
      request.limit() == 0 ? kDefaultLimit : std::min(request.limit(), kMaxLimit);
  return database.With<v1::ListAuditResponse>([&](Transaction& transaction) {
    const Rows rows = transaction.Query(R"(
        SELECT id, extract(epoch FROM at) AS at, caller, peer, action, detail, error FROM audit
        WHERE $1::bigint = 0 OR id < $1 ORDER BY id DESC LIMIT $2)",
                                        {request.before(), limit});
    v1::ListAuditResponse list;
    for (const Row& row : rows) {
      v1::AuditRecord& record = *list.add_records();
      record.set_record(row.Integer("id"));
      record.mutable_time()->set_seconds(row.Integer("at"));
      record.set_caller(row.Text("caller"));
      record.set_peer(row.Text("peer"));
      record.set_action(row.Text("action"));
      record.set_detail(row.Text("detail"));
      record.set_error(row.Text("error"));
    }
    return list;
  });
}

}  // namespace warpwatch
