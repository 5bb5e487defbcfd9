// Authentication, authorization and auditing, for both RPCs and web pages.
#pragma once

#include <mutex>

#include "server/store/tokens.h"

namespace warpwatch {

// Thread-safe.
class Gate {
 public:
  explicit Gate(Database& database) : database_(database) {}

  // Returns the token's owner, or UNAUTHENTICATED if the token is not valid.
  absl::StatusOr<Caller> Identify(std::string_view token);

  // `action` is the name of an RPC, or "SignIn". An action that gate.cc does not list is denied to
  // everyone.
  static absl::Status Allow(const Caller& caller, const std::string& action);

  // Adds the action to the audit log if it was refused, or if its rule says that it is audited.
  // `detail` must not contain a secret.
  void Audit(const Caller& caller, const std::string& peer, const std::string& action,
             const std::string& detail, const absl::Status& outcome);

 private:
  Database& database_;
  std::mutex mutex_;
  // A cache of the valid tokens, keyed by digest.
  std::map<std::string, Caller> tokens_;
  absl::Time tokens_loaded_at_ = absl::InfinitePast();
  absl::Time refusal_window_start_ = absl::InfinitePast();
  int refusals_in_window_ = 0;
};

// PERMISSION_DENIED unless the caller is `owner` or an administrator. `what` names the owned
// object, such as "job 12".
absl::Status RequireOwner(const Caller& caller, const std::string& owner, const std::string& what);

}  // namespace warpwatch
