// Assigns queued tasks to the worker slots that are waiting in ClaimTask. A waiting slot is only an
// entry in a list: it holds no thread and no database connection. Slots that can take the same
// queued tasks are served by one query.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <span>
#include <thread>

#include "server/store/claims.h"

namespace warpwatch {

class Dispatcher {
 public:
  // One ClaimTask call.
  struct Waiter {
    v1::ClaimTaskRequest request;
    std::function<absl::Status()> authorize;
    // Returns whether the caller has cancelled the call or disconnected.
    std::function<bool()> is_cancelled;
    // Called exactly once, usually on the dispatcher's thread. No assignment means that no task
    // became available in time.
    std::function<void(absl::StatusOr<std::optional<v1::Assignment>>)> answer;
  };

  // While it exists, the dispatcher also expires leases and skips runs that have nothing to run.
  Dispatcher(Database& database, absl::Duration lease);
  ~Dispatcher() { Stop(); }

  void Add(Waiter waiter);

  // Fails all waiting calls, and every later call, with UNAVAILABLE.
  void Stop();

  std::int64_t online_workers() const { return online_workers_; }

 private:
  // What one GPU of a worker, or any build slot of a worker, can do.
  struct Capabilities {
    std::string inventory_key;
    TaskKind kind = TaskKind::kBuild;
    Strings offers;
    // A cache of the offers that matter to the currently queued tasks, and their digest. Slots with
    // the same `group_key` can take the same tasks. The key is empty when the cache is stale.
    Strings relevant_offers;
    std::string group_key;
  };

  struct WaitingSlot {
    Waiter waiter;
    absl::Time deadline;
    std::shared_ptr<Capabilities> capabilities;
    bool answered = false;

    void Answer(absl::StatusOr<std::optional<v1::Assignment>> claim) {
      answered = true;
      waiter.answer(std::move(claim));
    }
  };

  // The main functions of the two threads.
  void WatchQueue(const std::stop_token& stop);
  void Dispatch(const std::stop_token& stop);

  // Answers and removes the slots that are not authorized or not registered.
  void ValidateArrivals(std::list<WaitingSlot>& arrivals);
  absl::Status LoadCapabilities(const Registration& registration, WaitingSlot& slot);
  absl::Status AssignTasks(std::list<WaitingSlot>& waiting);
  void AssignTasksToGroup(std::span<WaitingSlot* const> group);

  Database& database_;
  const absl::Duration lease_;
  std::atomic<std::int64_t> online_workers_ = 0;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<WaitingSlot> arrivals_;
  bool queue_changed_ = false;
  bool stopped_ = false;
  // Only the dispatcher's thread uses these two. The key is a worker's name and a GPU's UUID, which
  // is empty for build slots.
  std::map<std::pair<std::string, std::string>, std::shared_ptr<Capabilities>> capabilities_;
  NeedsByKind queued_needs_;
  std::jthread watcher_;
  std::jthread dispatcher_;
};

}  // namespace warpwatch
