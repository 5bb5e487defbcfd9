#include "worker/daemon/membership.h"

#include <spdlog/spdlog.h>

#include <fcntl.h>
#include <unistd.h>
#include "lib/blobs/digest.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

// Well within a lease, so that one lost call does not lose the tasks.
constexpr absl::Duration kCallLimit = absl::Seconds(8);

}  // namespace

Membership::Membership(const Connection& farm, const std::string& name, Duty& duty, fs::path spool)
    : farm_(farm), duty_(duty), spool_(std::move(spool)) {
  session_.set_name(name);
  session_.set_session(RandomToken());
}

std::shared_ptr<const v1::Inventory> Membership::inventory() const {
  const std::lock_guard lock(mutex_);
  return inventory_;
}

void Membership::SetInventory(v1::Inventory inventory) {
  const std::lock_guard lock(mutex_);
  inventory_ = std::make_shared<const v1::Inventory>(std::move(inventory));
}

absl::StatusOr<absl::Duration> Membership::Beat() {
  // First, since a new session ends the old one's leases.
  RETURN_IF_ERROR(SendKept());
  // Before the inventory, so that no installation is reported ahead of its toolkits.
  const v1::Standing standing = duty_.standing();
  if (const auto current = inventory(); current != registered_) {
    v1::RegisterWorkerRequest request;
    *request.mutable_worker() = session_;
    *request.mutable_inventory() = *current;
    RETURN_IF_ERROR(farm_.Call(request, {}, kCallLimit));
    registered_ = current;
    spdlog::info("registered as {} with {} and {}", session_.name(),
                 Count(current->toolkits_size(), "toolkit"), Count(current->gpus_size(), "GPU"));
  }
  const Attempts held = attempts();
  v1::HeartbeatRequest request;
  *request.mutable_standing() = standing;
  *request.mutable_worker() = session_;
  for (const auto& entry : held) *request.add_attempts() = entry.second->Held();
  const auto response = farm_.Call(request, {}, kCallLimit);
  if (absl::IsNotFound(response.status())) registered_ = nullptr;
  RETURN_IF_ERROR(response);
  duty_.Obey(response->orders());
  for (const std::string& token : response->revoked_tokens()) {
    if (held.contains(token)) held.at(token)->Stop();
  }
  return absl::Seconds(response->interval_seconds());
}

void Membership::Leave() {
  v1::HeartbeatRequest request;
  *request.mutable_worker() = session_;
  request.set_leaving(true);
  farm_.Call(request, {}, absl::Seconds(2)).IgnoreError();
}

std::shared_ptr<Attempt> Membership::Hold(const std::string& token) {
  const std::lock_guard lock(mutex_);
  return attempts_[token] = std::make_shared<Attempt>(token);
}

void Membership::Drop(const std::string& token) {
  const std::lock_guard lock(mutex_);
  attempts_.erase(token);
  last_busy_ = absl::Now();
}

void Membership::Keep(const v1::FinishTaskRequest& report) const {
  const fs::path path = spool_ / Digest(report.token());
  // With a full disk it is still in memory.
  if (!WriteFile(path, report.SerializeAsString()).ok()) return;
  for (const fs::path& written : {path, spool_})
    fsync(Descriptor(open(written.c_str(), O_RDONLY | O_CLOEXEC)).get());
}

void Membership::Forget(const std::string& token) const { RemoveAll(spool_ / Digest(token)); }

absl::Status Membership::SendKept() const {
  std::set<std::string> in_hand;
  const std::vector<fs::path> kept = ListFolder(spool_);
  for (const auto& entry : attempts()) in_hand.insert(Digest(entry.first));
  for (const fs::path& path : kept) {
    v1::FinishTaskRequest report;
    if (in_hand.contains(path.filename()) || !IsDigest(path.filename().string())) continue;
    if (report.ParseFromString(ReadFile(path).value_or("")) && report.has_result()) {
      const absl::Status sent = farm_.Call(report, {}, 4 * kCallLimit).status();
      if (absl::IsUnavailable(sent)) return sent;
      if (!IsFinal(sent)) continue;
      spdlog::info("a result that was kept on disk is {}",
                   sent.ok() ? "reported" : "no longer wanted");
    }
    RemoveAll(path);
  }
  return absl::OkStatus();
}

absl::Duration Membership::IdleTime() const {
  const std::lock_guard lock(mutex_);
  return attempts_.empty() ? absl::Now() - last_busy_ : absl::ZeroDuration();
}

void Membership::SendLogs() {
  for (const auto& entry : attempts()) entry.second->SendLog(farm_);
}

Membership::Attempts Membership::attempts() const {
  const std::lock_guard lock(mutex_);
  return attempts_;
}

}  // namespace warpwatch
