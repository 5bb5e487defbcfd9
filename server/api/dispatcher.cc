#include "server/api/dispatcher.h"

#include <spdlog/spdlog.h>

#include "lib/blobs/digest.h"
#include "server/jobs/matching.h"
#include "server/store/queue.h"

namespace warpwatch {
namespace {

constexpr absl::Duration kLongestWait = absl::Seconds(20);
// Notifications only make things sooner: everything is looked at this often regardless.
constexpr absl::Duration kPollInterval = absl::Seconds(1);
constexpr std::size_t kMostClaimsAtOnce = 200;

absl::Status Stopping() { return absl::UnavailableError("the server is stopping"); }

}  // namespace

Dispatcher::Dispatcher(Database& database, absl::Duration lease)
    : database_(database),
      lease_(lease),
      listener_(std::bind_front(&Dispatcher::Listen, this)),
      dispatcher_(std::bind_front(&Dispatcher::Dispatch, this)) {}

void Dispatcher::Add(Waiter waiter) {
  std::unique_lock lock(mutex_);
  if (stopped_) {
    lock.unlock();
    return waiter.answer(Stopping());
  }
  // Its worker may vanish meanwhile, and must be gone from here before its tasks are queued again.
  arrivals_.push_back({std::move(waiter), absl::Now() + std::min(kLongestWait, lease_ * 2 / 3)});
  changed_.notify_one();
}

void Dispatcher::Stop() {
  listener_.request_stop();
  dispatcher_ = {};
  listener_ = {};
}

void Dispatcher::Listen(const std::stop_token& stop) {
  absl::Time tended = absl::InfinitePast();
  // Since when this server has run, and reached the database, without a break.
  absl::Time steady = absl::Now();
  absl::Status last;
  while (!stop.stop_requested()) {
    const bool notified = database_.AwaitNotification(kPollInterval / 4);
    const absl::Duration gap = absl::Now() - tended;
    if (!notified && gap < kPollInterval) continue;
    {
      const std::lock_guard lock(mutex_);
      queue_changed_ = true;
      changed_.notify_one();
    }
    const bool resumed = !last.ok() || gap > kPollInterval + lease_ / 4;
    absl::Status status =
        SkipEmptyRuns(database_, resumed ? absl::Hours(24 * 365 * 100) : absl::Minutes(2));
    if (resumed) steady = absl::Now();
    if (gap >= kPollInterval) {
      tended = absl::Now();
      status.Update(ExpireLeases(database_, tended > steady + lease_ / 2, lease_));
      online_workers_ = CountOnlineWorkers(database_).value_or(0);
    }
    if (!status.ok() && status != last) spdlog::warn("{}", Message(status));
    last = status;
  }
}

void Dispatcher::Dispatch(const std::stop_token& stop) {
  std::list<Parked> waiting;
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [&] { return queue_changed_ || !arrivals_.empty(); });
    std::list<Parked> arrivals = std::exchange(arrivals_, {});
    const bool look_at_all = std::exchange(queue_changed_, false);
    if (stopped_ = stop.stop_requested(); stopped_) {
      waiting.splice(waiting.end(), arrivals);
      break;
    }
    lock.unlock();
    Welcome(arrivals);
    if (look_at_all) arrivals.splice(arrivals.begin(), waiting);
    const absl::Time now = absl::Now();
    for (Parked& parked : arrivals) {
      if (now > parked.deadline) parked.Answer(std::nullopt);
    }
    arrivals.remove_if(std::mem_fn(&Parked::answered));
    const absl::Status served = arrivals.empty() ? absl::OkStatus() : Serve(arrivals);
    for (Parked& parked : arrivals) {
      if (!parked.answered && !served.ok()) parked.Answer(served);
    }
    arrivals.remove_if(std::mem_fn(&Parked::answered));
    waiting.splice(waiting.end(), arrivals);
  }
  for (Parked& parked : waiting) parked.Answer(Stopping());
}

void Dispatcher::Welcome(std::list<Parked>& arrivals) {
  if (arrivals.empty()) return;
  Strings names;
  for (const Parked& parked : arrivals)
    names.push_back(ValidText(parked.waiter.request.worker().name()));
  auto registrations = RegistrationsOf(database_, names);
  for (Parked& parked : arrivals) {
    absl::Status status = registrations.ok() ? parked.waiter.admit() : registrations.status();
    if (status.ok())
      status = FindAbility((*registrations)[parked.waiter.request.worker().name()], parked);
    if (!status.ok()) parked.Answer(status);
  }
  arrivals.remove_if(std::mem_fn(&Parked::answered));
}

absl::Status Dispatcher::FindAbility(const Registration& registration, Parked& parked) {
  const v1::ClaimTaskRequest& request = parked.waiter.request;
  RETURN_IF_ERROR(registration.Check(request.worker()));
  const std::pair key(request.worker().name(), request.gpu_uuid());
  if (!abilities_.contains(key) || abilities_[key]->inventory_key != registration.inventory_key) {
    ASSIGN_OR_RETURN(const v1::Inventory inventory, InventoryOf(database_, key.first));
    const auto gpu = std::ranges::find(inventory.gpus(), key.second, &v1::Gpu::uuid);
    if (!key.second.empty() && gpu == inventory.gpus().end())
      return BadInput("worker {} registered no GPU {}", key.first, key.second);
    // Workers that come and go under new names must not pile up.
    if (std::ssize(abilities_) > 1000 + 20 * online_workers_)
      std::erase_if(abilities_, [](const auto& one) { return one.second.use_count() == 1; });
    std::shared_ptr<Ability>& ability = abilities_[key];
    if (!ability) ability = std::make_shared<Ability>();
    *ability =
        key.second.empty()
            ? Ability{registration.inventory_key, TaskKind::kBuild, BuildOffers(inventory)}
            : Ability{registration.inventory_key, TaskKind::kRun, RunOffers(inventory, *gpu)};
  }
  parked.ability = abilities_[key];
  return absl::OkStatus();
}

absl::Status Dispatcher::Serve(std::list<Parked>& waiting) {
  ASSIGN_OR_RETURN(const auto needs, QueuedNeeds(database_));
  if (!needs.empty() && needs != queued_needs_) {
    queued_needs_ = needs;
    for (const auto& entry : abilities_) entry.second->relevant_key.clear();
  }
  std::map<std::string, std::vector<Parked*>> groups;
  for (Parked& parked : waiting) {
    Ability& ability = *parked.ability;
    if (parked.waiter.abandoned()) parked.Answer(absl::CancelledError(""));
    if (parked.answered || !needs.contains(ability.kind)) continue;
    if (ability.relevant_key.empty()) {
      const std::set<std::string>& wanted = needs.at(ability.kind);
      ability.relevant.clear();
      std::ranges::copy_if(
          ability.offers, std::back_inserter(ability.relevant),
          [&](const std::string& offer) { return IsProgramNeed(offer) || wanted.contains(offer); });
      ability.relevant_key =
          Digest(fmt::format("{} {}", StoredName(ability.kind), fmt::join(ability.relevant, "\n")));
    }
    groups[ability.relevant_key].push_back(&parked);
  }
  for (const auto& [key, alike] : groups) ServeAlike(alike);
  return absl::OkStatus();
}

void Dispatcher::ServeAlike(std::span<Parked* const> alike) {
  for (std::size_t next = 0; next < alike.size();) {
    Slots slots{.kind = alike[0]->ability->kind, .offers = alike[0]->ability->relevant};
    std::vector<Parked*> batch;
    for (; next < alike.size() && batch.size() < kMostClaimsAtOnce; ++next) {
      // Its token may have been revoked while it waited.
      if (const absl::Status admitted = alike[next]->waiter.admit(); !admitted.ok()) {
        alike[next]->Answer(admitted);
        continue;
      }
      slots.workers.push_back(batch.emplace_back(alike[next])->waiter.request.worker().name());
    }
    auto claims = ClaimTasks(database_, slots, lease_);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (!claims.ok()) batch[i]->Answer(claims.status());
      if (claims.ok() && (*claims)[i]) batch[i]->Answer(std::move((*claims)[i]));
    }
    if (!claims.ok() || !std::ranges::all_of(batch, &Parked::answered)) return;
  }
}

}  // namespace warpwatch
