#include "worker/daemon/server_session.h"

#include <spdlog/spdlog.h>

#include "lib/text/text.h"

namespace warpwatch {
namespace {

// This is much shorter than a lease, so that one lost call does not cost the worker its tasks.
constexpr absl::Duration kCallTimeout = absl::Seconds(8);
// This is longer than a connection takes to notice that the server is back.
constexpr absl::Duration kMaxWaitToRegister = absl::Seconds(5);

}  // namespace

ServerSession::ServerSession(const WorkerSettings& settings, Availability& availability,
                             fs::path spool)
    : settings_(settings),
      heartbeat_connection_(settings.server, settings.token),
      availability_(availability),
      spool_(std::move(spool)) {
  identity_.set_name(settings.name);
  identity_.set_session(RandomToken());
}

std::shared_ptr<const v1::Inventory> ServerSession::inventory() const {
  const std::lock_guard lock(mutex_);
  return inventory_;
}

void ServerSession::SetInventory(v1::Inventory inventory) {
  const std::lock_guard lock(mutex_);
  inventory_ = std::make_shared<const v1::Inventory>(std::move(inventory));
}

// Registering ends the previous session's leases, after which its tasks may be run again. The
// results that it left therefore get a short head start, counted from when the server first
// answers.
absl::StatusOr<bool> ServerSession::ShouldWaitToRegister() {
  if (spool_.List().empty()) end_of_wait_ = absl::InfinitePast();
  if (!end_of_wait_) {
    RETURN_IF_ERROR(heartbeat_connection_.Call(v1::GetCallerRequest(), {}, kCallTimeout));
    end_of_wait_ = absl::Now() + kMaxWaitToRegister;
  }
  return absl::Now() < *end_of_wait_;
}

absl::StatusOr<absl::Duration> ServerSession::Heartbeat() {
  if (registered_ == nullptr) {
    ASSIGN_OR_RETURN(const bool wait, ShouldWaitToRegister());
    if (wait) return absl::ZeroDuration();
  }
  // The standing is read before the inventory, so that an installation is never reported as done
  // before the server knows its toolkits.
  const v1::Standing standing = availability_.standing();
  if (const auto current = inventory(); current != registered_) {
    v1::RegisterWorkerRequest request;
    *request.mutable_worker() = identity_;
    *request.mutable_inventory() = *current;
    RETURN_IF_ERROR(heartbeat_connection_.Call(request, {}, kCallTimeout));
    registered_ = current;
    spdlog::info("registered as {} with {} and {}", identity_.name(),
                 Count(current->toolkits_size(), "toolkit"), Count(current->gpus_size(), "GPU"));
  }
  const Attempts held = attempts();
  v1::HeartbeatRequest request;
  *request.mutable_standing() = standing;
  *request.mutable_worker() = identity_;
  for (const auto& [token, attempt] : held) *request.add_attempts() = attempt->Held();
  const auto response = heartbeat_connection_.Call(request, {}, kCallTimeout);
  if (absl::IsNotFound(response.status())) registered_ = nullptr;
  RETURN_IF_ERROR(response);
  availability_.ApplyOrders(response->orders());
  for (const std::string& token : response->revoked_tokens()) {
    if (held.contains(token)) held.at(token)->Stop();
  }
  return absl::Seconds(response->interval_seconds());
}

void ServerSession::Unregister() {
  v1::HeartbeatRequest request;
  *request.mutable_worker() = identity_;
  request.set_leaving(true);
  heartbeat_connection_.Call(request, {}, absl::Seconds(2)).IgnoreError();
}

std::shared_ptr<Attempt> ServerSession::AddAttempt(const std::string& token) {
  const std::lock_guard lock(mutex_);
  auto attempt = std::make_shared<Attempt>(token);
  attempts_[token] = attempt;
  return attempt;
}

void ServerSession::RemoveAttempt(const std::string& token) {
  const std::lock_guard lock(mutex_);
  attempts_.erase(token);
  last_busy_ = absl::Now();
}

void ServerSession::SendSpooledResults(const std::stop_token& stop) const {
  // Slots report the results of attempts in progress. The folder is listed first, so that a result
  // that is spooled in the meantime is not sent twice.
  std::vector<fs::path> files = spool_.List();
  for (const auto& [token, attempt] : attempts()) std::erase(files, spool_.FileOf(token));
  if (files.empty()) return;
  // On a connection of its own, a large result does not hold up claims and logs.
  const Connection farm(settings_.server, settings_.token);
  // A result is read from disk only if the server can be reached.
  if (!farm.Call(v1::GetCallerRequest(), stop, kCallTimeout).ok()) return;
  // The smallest results go first.
  std::ranges::sort(files, {}, SizeOfFile);
  for (const fs::path& file : files) ResultSpool::Deliver(file, farm, stop);
}

absl::Duration ServerSession::IdleTime() const {
  const std::lock_guard lock(mutex_);
  return attempts_.empty() ? absl::Now() - last_busy_ : absl::ZeroDuration();
}

void ServerSession::SendLogs(const Connection& farm) {
  for (const auto& [token, attempt] : attempts()) attempt->SendLog(farm);
}

ServerSession::Attempts ServerSession::attempts() const {
  const std::lock_guard lock(mutex_);
  return attempts_;
}

}  // namespace warpwatch
