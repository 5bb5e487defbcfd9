#include "worker/daemon/availability.h"

#include <absl/time/clock.h>
#include <utility>

namespace warpwatch {
namespace {

constexpr std::size_t kMaxConsecutiveFailures = 3;
// How long a GPU that passes the probe stays out of service, since its tasks may have failed for
// another reason.
constexpr int kSuspensionMinutes = 15;

v1::IdleGpu MakeIdleGpu(const std::string& gpu, const std::string& reason, bool out_of_service) {
  v1::IdleGpu idle;
  idle.set_uuid(gpu);
  idle.set_reason(ValidText(reason));
  idle.set_out_of_service(out_of_service);
  return idle;
}

bool HasNoFailure(const absl::StatusOr<v1::TaskResult>& result) {
  return result.ok() &&
         std::ranges::none_of(result->run().variants(), [](const v1::VariantRun& run) {
           return run.outcome() == v1::RUN_OUTCOME_BROKEN;
         });
}

}  // namespace

bool Availability::CanTakeTask(const std::string& gpu) {
  const char* reason = nullptr;
  if (!settings_.hours.Include(absl::ToCivilMinute(absl::Now(), absl::LocalTimeZone()))) {
    reason = "outside its worker's hours";
  } else if (!gpu.empty() && !settings_.use_busy_gpus && gpus_.CountProcesses(gpu) > 0) {
    reason = "in use by another program";
  }
  const std::lock_guard lock(mutex_);
  const bool out_of_service = idle_gpus_.contains(gpu) && idle_gpus_[gpu].out_of_service();
  if (out_of_service && absl::Now() < retry_times_[gpu]) return false;
  idle_gpus_.erase(gpu);
  if (reason != nullptr && !gpu.empty())
    idle_gpus_[gpu] = MakeIdleGpu(gpu, reason, /*out_of_service=*/false);
  return reason == nullptr && !drain_.stop_requested();
}

std::stop_token Availability::drain_token() const {
  const std::lock_guard lock(mutex_);
  return drain_.get_token();
}

void Availability::UpdateDrainSignal() {
  if (shutting_down_ || orders_.drain()) {
    drain_.request_stop();
  } else if (drain_.stop_requested()) {
    drain_ = {};
  }
}

void Availability::BeginShutdown() {
  const std::lock_guard lock(mutex_);
  shutting_down_ = true;
  UpdateDrainSignal();
}

bool Availability::shutting_down() const {
  const std::lock_guard lock(mutex_);
  return shutting_down_;
}

std::string Availability::CheckGpuAfterTask(const std::string& gpu, std::int64_t task,
                                            const absl::StatusOr<v1::TaskResult>& result) {
  absl::Status health;
  if (absl::IsDeadlineExceeded(result.status())) {
    // A process could not be killed, which means that the GPU hangs.
    health = result.status();
  } else if (!HasNoFailure(result)) {
    health = gpus_.ProbeGpu(gpu);
    // A healthy GPU fails the probe too if another program has it to itself.
    if (gpus_.CountProcesses(gpu) > 0) health = absl::OkStatus();
  }

  const std::lock_guard lock(mutex_);
  std::set<std::int64_t>& failed = failed_tasks_[gpu];
  if (result.ok()) {
    failed.clear();
  } else {
    failed.insert(task);
  }

  std::string reason;
  if (!health.ok()) {
    reason = fmt::format("it stopped working during task {} ({})", task, Message(health));
    retry_times_[gpu] = absl::InfiniteFuture();
  } else if (failed.size() >= kMaxConsecutiveFailures) {
    reason = fmt::format("for {} minutes, because {} tasks in a row failed, the last with: {}",
                         kSuspensionMinutes, failed.size(), Message(result.status()));
    retry_times_[gpu] = absl::Now() + absl::Minutes(kSuspensionMinutes);
  } else {
    return "";
  }
  idle_gpus_[gpu] = MakeIdleGpu(gpu, reason, /*out_of_service=*/true);
  failed.clear();
  return idle_gpus_[gpu].reason();
}

void Availability::ApplyOrders(const v1::Orders& orders) {
  const std::lock_guard lock(mutex_);
  // An administrator who resumes the worker puts all its GPUs back into service.
  if (orders.revival() != orders_.revival()) idle_gpus_.clear();
  orders_ = orders;
  if (!emptying_) emptying_ = orders.emptying();
  UpdateDrainSignal();
}

std::optional<v1::Orders> Availability::PendingInstallation() const {
  const std::lock_guard lock(mutex_);
  if (orders_.installation() == 0 || orders_.installation() == reported_.installed())
    return std::nullopt;
  return orders_;
}

void Availability::EndInstallation(std::uint32_t number, const std::string& error) {
  const std::lock_guard lock(mutex_);
  reported_.set_installed(number);
  reported_.set_installation_error(error);
}

bool Availability::TakeOrderToEmptyCache() {
  const std::lock_guard lock(mutex_);
  return emptying_ && std::exchange(*emptying_, orders_.emptying()) != orders_.emptying();
}

void Availability::SetDiskUse(const v1::DiskUse& disk) {
  const std::lock_guard lock(mutex_);
  *reported_.mutable_disk() = disk;
}

v1::Standing Availability::standing() const {
  const std::lock_guard lock(mutex_);
  v1::Standing standing = reported_;
  standing.set_draining(drain_.stop_requested());
  for (const auto& [uuid, idle] : idle_gpus_) *standing.add_idle_gpus() = idle;
  return standing;
}

}  // namespace warpwatch
