// Hands tasks to the slots that wait for one. A waiting slot is an entry in a list: it holds no
// thread and no connection to the database. Slots that can take the same of the queued tasks are
// served by one query.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <thread>

#include <span>
#include "server/store/claims.h"

namespace warpwatch {

class Dispatcher {
 public:
  struct Waiter {
    v1::ClaimTaskRequest request;
    std::function<absl::Status()> admit;
    // Whether the caller has gone away.
    std::function<bool()> abandoned;
    // Called once, on the dispatcher's thread. No assignment means that none came in time.
    std::function<void(absl::StatusOr<std::optional<v1::Assignment>>)> answer;
  };

  // Also tends the queue, for as long as it lives.
  Dispatcher(Database& database, absl::Duration lease);
  ~Dispatcher() { Stop(); }

  void Add(Waiter waiter);

  // Answers all that wait, and from now on each new one at once.
  void Stop();

  std::int64_t online_workers() const { return online_workers_; }

 private:
  // What one of a worker's GPUs, or any of its build slots, can do.
  struct Ability {
    std::string inventory_key;
    TaskKind kind = TaskKind::kBuild;
    Strings offers;
    // Those that matter to the tasks now queued, and their digest. Empty until it is worked out.
    Strings relevant;
    std::string relevant_key;
  };

  struct Parked {
    Waiter waiter;
    absl::Time deadline;
    std::shared_ptr<Ability> ability;
    bool answered = false;

    void Answer(absl::StatusOr<std::optional<v1::Assignment>> claim) {
      answered = true;
      waiter.answer(std::move(claim));
    }
  };

  void Listen(const std::stop_token& stop);
  void Dispatch(const std::stop_token& stop);
  void Welcome(std::list<Parked>& arrivals);
  absl::Status FindAbility(const Registration& registration, Parked& parked);
  absl::Status Serve(std::list<Parked>& waiting);
  void ServeAlike(std::span<Parked* const> alike);

  Database& database_;
  const absl::Duration lease_;
  std::atomic<std::int64_t> online_workers_ = 0;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Parked> arrivals_;
  bool queue_changed_ = false;
  bool stopped_ = false;
  // The dispatcher thread's own. Abilities are by worker and GPU.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<Ability>> abilities_;
  NeedsByKind queued_needs_;
  std::jthread listener_;
  std::jthread dispatcher_;
};

}  // namespace warpwatch
