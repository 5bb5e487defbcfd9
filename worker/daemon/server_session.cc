#include "worker/daemon/server_session.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "lib/blobs/digest.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

// This is much shorter than a lease, so that one lost call does not cost the worker its tasks.
constexpr absl::Duration kCallTimeout = absl::Seconds(8);

}  // namespace

ServerSession::ServerSession(const Connection& farm, const std::string& name,
                             Availability& availability, fs::path spool)
    : farm_(farm), availability_(availability), spool_(std::move(spool)) {
  identity_.set_name(name);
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

absl::StatusOr<absl::Duration> ServerSession::Heartbeat() {
  // Results go first, because registering a new session ends the previous session's leases.
  RETURN_IF_ERROR(SendSpooledResults());
  // The standing is read before the inventory, so that an installation is never reported as done
  // before the server knows its toolkits.
  const v1::Standing standing = availability_.standing();
  if (const auto current = inventory(); current != registered_) {
    v1::RegisterWorkerRequest request;
    *request.mutable_worker() = identity_;
    *request.mutable_inventory() = *current;
    RETURN_IF_ERROR(farm_.Call(request, {}, kCallTimeout));
    registered_ = current;
    spdlog::info("registered as {} with {} and {}", identity_.name(),
                 Count(current->toolkits_size(), "toolkit"), Count(current->gpus_size(), "GPU"));
  }
  const Attempts held = attempts();
  v1::HeartbeatRequest request;
  *request.mutable_standing() = standing;
  *request.mutable_worker() = identity_;
  for (const auto& [token, attempt] : held) *request.add_attempts() = attempt->Held();
  const auto response = farm_.Call(request, {}, kCallTimeout);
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
  farm_.Call(request, {}, absl::Seconds(2)).IgnoreError();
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

void ServerSession::SpoolResult(const v1::FinishTaskRequest& report) const {
  const fs::path path = spool_ / Digest(report.token());
  // If the disk is full, the slot can still report the result from memory.
  if (!WriteFile(path, report.SerializeAsString()).ok()) return;
  for (const fs::path& written : {path, spool_}) {
    const Descriptor file(open(written.c_str(), O_RDONLY | O_CLOEXEC));
    fsync(file.get());
  }
}

void ServerSession::RemoveSpooledResult(const std::string& token) const {
  RemoveAll(spool_ / Digest(token));
}

absl::Status ServerSession::SendSpooledResults() const {
  // Slots report the results of attempts in progress. The folder is listed first, so that a result
  // that is spooled in the meantime is not sent twice.
  const std::vector<fs::path> spooled = ListFolder(spool_);
  std::set<std::string> in_progress;
  for (const auto& [token, attempt] : attempts()) in_progress.insert(Digest(token));
  for (const fs::path& path : spooled) {
    v1::FinishTaskRequest report;
    if (in_progress.contains(path.filename()) || !IsDigest(path.filename().string())) continue;
    if (report.ParseFromString(ReadFile(path).value_or("")) && report.has_result()) {
      const absl::Status sent = farm_.Call(report, {}, 4 * kCallTimeout).status();
      if (absl::IsUnavailable(sent)) return sent;
      if (!IsFinalAnswer(sent)) continue;
      spdlog::info("a result that was saved on disk is {}",
                   sent.ok() ? "reported" : "no longer wanted");
    }
    RemoveAll(path);
  }
  return absl::OkStatus();
}

absl::Duration ServerSession::IdleTime() const {
  const std::lock_guard lock(mutex_);
  return attempts_.empty() ? absl::Now() - last_busy_ : absl::ZeroDuration();
}

void ServerSession::SendLogs() {
  for (const auto& [token, attempt] : attempts()) attempt->SendLog(farm_);
}

ServerSession::Attempts ServerSession::attempts() const {
  const std::lock_guard lock(mutex_);
  return attempts_;
}

}  // namespace warpwatch
