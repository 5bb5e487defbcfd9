#include "server/api/dispatcher.h"

#include <spdlog/spdlog.h>

#include "lib/blobs/digest.h"
#include "server/jobs/matching.h"
#include "server/store/queue.h"

namespace warpwatch {
namespace {

constexpr absl::Duration kMaxClaimWait = absl::Seconds(20);
// The queue is checked this often even without a notification, so a lost one only causes a delay.
constexpr absl::Duration kPollInterval = absl::Seconds(1);
constexpr std::size_t kMaxClaimsPerQuery = 200;
// How far back to look for builds that produced no program: normally, and after an outage.
constexpr absl::Duration kRecentBuilds = absl::Minutes(2);
constexpr absl::Duration kAllBuilds = absl::Hours(24 * 365 * 100);
// The cache of capabilities is pruned when it outgrows these allowances.
constexpr std::int64_t kCachedCapabilitiesBase = 1000;
constexpr std::int64_t kCachedCapabilitiesPerWorker = 20;

absl::Status ServerStopping() { return absl::UnavailableError("the server is stopping"); }

}  // namespace

Dispatcher::Dispatcher(Database& database, absl::Duration lease)
    : database_(database),
      lease_(lease),
      watcher_(std::bind_front(&Dispatcher::WatchQueue, this)),
      dispatcher_(std::bind_front(&Dispatcher::Dispatch, this)) {}

void Dispatcher::Add(Waiter waiter) {
  std::unique_lock lock(mutex_);
  if (stopped_) {
    lock.unlock();
    waiter.answer(ServerStopping());
    return;
  }
  // The wait is shorter than a lease. Otherwise a worker that has died could still be waiting here
  // when its tasks are queued again, and would be given them.
  const absl::Time deadline = absl::Now() + std::min(kMaxClaimWait, lease_ * 2 / 3);
  arrivals_.push_back({std::move(waiter), deadline});
  changed_.notify_one();
}

void Dispatcher::Stop() {
  watcher_.request_stop();
  // Assigning to a jthread stops and joins it.
  dispatcher_ = {};
  watcher_ = {};
}

void Dispatcher::WatchQueue(const std::stop_token& stop) {
  absl::Time last_expiry_check = absl::InfinitePast();
  // The time since which this server has been running and reaching the database without a break.
  absl::Time healthy_since = absl::Now();
  absl::Status last_status;
  while (!stop.stop_requested()) {
    const bool notified = database_.AwaitNotification(kPollInterval / 4);
    const absl::Duration since_expiry_check = absl::Now() - last_expiry_check;
    if (!notified && since_expiry_check < kPollInterval) continue;
    {
      const std::lock_guard lock(mutex_);
      queue_changed_ = true;
      changed_.notify_one();
    }
    // A long gap means that this process has just started, or was frozen.
    const bool after_outage = !last_status.ok() || since_expiry_check > kPollInterval + lease_ / 4;
    absl::Status status = SkipEmptyRuns(database_, after_outage ? kAllBuilds : kRecentBuilds);
    if (after_outage) healthy_since = absl::Now();
    if (since_expiry_check >= kPollInterval) {
      last_expiry_check = absl::Now();
      // After an outage, workers get half a lease to send a heartbeat.
      const bool after_grace_period = last_expiry_check > healthy_since + lease_ / 2;
      status.Update(ExpireLeases(database_, after_grace_period, lease_));
      online_workers_ = CountOnlineWorkers(database_).value_or(0);
    }
    if (!status.ok() && status != last_status) spdlog::warn("{}", Message(status));
    last_status = status;
  }
}

void Dispatcher::Dispatch(const std::stop_token& stop) {
  std::list<WaitingSlot> waiting;
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [&] { return queue_changed_ || !arrivals_.empty(); });
    std::list<WaitingSlot> arrivals = std::exchange(arrivals_, {});
    const bool queue_changed = std::exchange(queue_changed_, false);
    stopped_ = stop.stop_requested();
    if (stopped_) {
      waiting.splice(waiting.end(), arrivals);
      break;
    }
    lock.unlock();
    ValidateArrivals(arrivals);
    // The slots that were already waiting need another try only if the queue has changed.
    std::list<WaitingSlot> candidates;
    if (queue_changed) candidates.swap(waiting);
    candidates.splice(candidates.end(), arrivals);
    const absl::Time now = absl::Now();
    for (WaitingSlot& slot : candidates) {
      if (now > slot.deadline) slot.Answer(std::nullopt);
    }
    candidates.remove_if(std::mem_fn(&WaitingSlot::answered));
    if (candidates.empty()) continue;
    const absl::Status status = AssignTasks(candidates);
    for (WaitingSlot& slot : candidates) {
      if (!slot.answered && !status.ok()) slot.Answer(status);
    }
    candidates.remove_if(std::mem_fn(&WaitingSlot::answered));
    waiting.splice(waiting.end(), candidates);
  }
  for (WaitingSlot& slot : waiting) slot.Answer(ServerStopping());
}

void Dispatcher::ValidateArrivals(std::list<WaitingSlot>& arrivals) {
  if (arrivals.empty()) return;
  Strings names;
  for (const WaitingSlot& slot : arrivals)
    names.push_back(ValidText(slot.waiter.request.worker().name()));
  auto registrations = RegistrationsOf(database_, names);
  for (WaitingSlot& slot : arrivals) {
    absl::Status status = registrations.ok() ? slot.waiter.authorize() : registrations.status();
    if (status.ok())
      status = LoadCapabilities((*registrations)[slot.waiter.request.worker().name()], slot);
    if (!status.ok()) slot.Answer(status);
  }
  arrivals.remove_if(std::mem_fn(&WaitingSlot::answered));
}

absl::Status Dispatcher::LoadCapabilities(const Registration& registration, WaitingSlot& slot) {
  const v1::ClaimTaskRequest& request = slot.waiter.request;
  RETURN_IF_ERROR(registration.Check(request.worker()));
  const std::string& worker = request.worker().name();
  const std::string& gpu_uuid = request.gpu_uuid();
  const std::pair key(worker, gpu_uuid);
  const auto cached = capabilities_.find(key);
  if (cached != capabilities_.end() &&
      cached->second->inventory_key == registration.inventory_key) {
    slot.capabilities = cached->second;
    return absl::OkStatus();
  }

  ASSIGN_OR_RETURN(const v1::Inventory inventory, InventoryOf(database_, worker));
  Capabilities loaded{.inventory_key = registration.inventory_key};
  if (gpu_uuid.empty()) {
    loaded.kind = TaskKind::kBuild;
    loaded.offers = BuildOffers(inventory);
  } else {
    const auto gpu = std::ranges::find(inventory.gpus(), gpu_uuid, &v1::Gpu::uuid);
    if (gpu == inventory.gpus().end())
      return BadInput("worker {} registered no GPU {}", worker, gpu_uuid);
    loaded.kind = TaskKind::kRun;
    loaded.offers = RunOffers(inventory, *gpu);
  }
  // Short-lived workers with new names must not fill the cache. Drop what no waiting slot uses.
  if (std::ssize(capabilities_) >
      kCachedCapabilitiesBase + kCachedCapabilitiesPerWorker * online_workers_)
    std::erase_if(capabilities_, [](const auto& entry) { return entry.second.use_count() == 1; });
  // Update the entry in place, because slots that are already waiting share it.
  std::shared_ptr<Capabilities>& shared = capabilities_[key];
  if (!shared) shared = std::make_shared<Capabilities>();
  *shared = std::move(loaded);
  slot.capabilities = shared;
  return absl::OkStatus();
}

absl::Status Dispatcher::AssignTasks(std::list<WaitingSlot>& waiting) {
  ASSIGN_OR_RETURN(const auto needs, QueuedNeeds(database_));
  if (!needs.empty() && needs != queued_needs_) {
    queued_needs_ = needs;
    for (const auto& [key, capabilities] : capabilities_) capabilities->group_key.clear();
  }
  std::map<std::string, std::vector<WaitingSlot*>> groups;
  for (WaitingSlot& slot : waiting) {
    Capabilities& capabilities = *slot.capabilities;
    if (slot.waiter.is_cancelled()) slot.Answer(absl::CancelledError(""));
    if (slot.answered || !needs.contains(capabilities.kind)) continue;
    if (capabilities.group_key.empty()) {
      const std::set<std::string>& wanted = needs.at(capabilities.kind);
      capabilities.relevant_offers.clear();
      std::ranges::copy_if(
          capabilities.offers, std::back_inserter(capabilities.relevant_offers),
          [&](const std::string& offer) { return IsProgramNeed(offer) || wanted.contains(offer); });
      capabilities.group_key = Digest(fmt::format("{} {}", StoredName(capabilities.kind),
                                                  fmt::join(capabilities.relevant_offers, "\n")));
    }
    groups[capabilities.group_key].push_back(&slot);
  }
  for (const auto& [key, group] : groups) AssignTasksToGroup(group);
  return absl::OkStatus();
}

void Dispatcher::AssignTasksToGroup(std::span<WaitingSlot* const> group) {
  const Capabilities& capabilities = *group[0]->capabilities;
  std::size_t next = 0;
  while (next < group.size()) {
    Slots slots{.kind = capabilities.kind, .offers = capabilities.relevant_offers};
    std::vector<WaitingSlot*> batch;
    for (; next < group.size() && batch.size() < kMaxClaimsPerQuery; ++next) {
      WaitingSlot& slot = *group[next];
      // The worker's token may have been revoked while the slot was waiting.
      if (const absl::Status authorized = slot.waiter.authorize(); !authorized.ok()) {
        slot.Answer(authorized);
        continue;
      }
      batch.push_back(&slot);
      slots.workers.push_back(slot.waiter.request.worker().name());
    }
    auto claims = ClaimTasks(database_, slots, lease_);
    if (!claims.ok()) {
      for (WaitingSlot* slot : batch) slot->Answer(claims.status());
      return;
    }
    for (std::size_t i = 0; i < batch.size(); ++i) {
      std::optional<v1::Assignment>& assignment = (*claims)[i];
      if (assignment) batch[i]->Answer(std::move(assignment));
    }
    // If a slot got no task, the queue has nothing more for this group.
    if (!std::ranges::all_of(batch, &WaitingSlot::answered)) return;
  }
}

}  // namespace warpwatch
