// Tracks whether the worker takes tasks at the moment, and on which GPUs. That depends on its
// hours, an administrator's orders, and the health of each GPU.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>

#include "warpwatch/v1/task.pb.h"
#include "worker/daemon/settings.h"
#include "worker/inventory/gpus.h"

namespace warpwatch {

// Thread-safe.
class Availability {
 public:
  Availability(const WorkerSettings& settings, Gpus& gpus) : settings_(settings), gpus_(gpus) {}

  // `gpu` is a UUID, or empty for a build slot.
  bool CanTakeTask(const std::string& gpu);

  // A stop is requested on this token when the worker starts to drain, so that slots stop waiting
  // for tasks.
  std::stop_token drain_token() const;

  // Drains the worker permanently. The daemon exits when the current tasks have finished.
  void BeginShutdown();
  bool shutting_down() const;

  // Takes the GPU out of service if it no longer works, or if several tasks in a row have failed on
  // it. Returns the reason, or "" if the GPU stays in service.
  std::string CheckGpuAfterTask(const std::string& gpu, std::int64_t task,
                                const absl::StatusOr<v1::TaskResult>& result);

  void ApplyOrders(const v1::Orders& orders);

  // Returns the orders if they request a toolkit installation that has not been attempted yet.
  std::optional<v1::Orders> PendingInstallation() const;
  void EndInstallation(std::uint32_t number, const std::string& error);

  // Returns whether an order to empty the cache has come since the last call.
  bool TakeOrderToEmptyCache();
  void SetDiskUse(const v1::DiskUse& disk);

  // The state to report in a heartbeat.
  v1::Standing standing() const;

 private:
  // The caller must hold mutex_.
  void UpdateDrainSignal();

  const WorkerSettings& settings_;
  Gpus& gpus_;
  mutable std::mutex mutex_;
  std::stop_source drain_;
  bool shutting_down_ = false;
  v1::Orders orders_;
  // Orders.emptying as it was last obeyed or, before that, first heard.
  std::optional<std::uint32_t> emptying_;
  // Only the fields about the last installation and the disk are set.
  v1::Standing reported_;

  // These maps are keyed by GPU UUID.
  std::map<std::string, v1::IdleGpu> idle_gpus_;
  // When a GPU that is out of service is tried again.
  std::map<std::string, absl::Time> retry_times_;
  // The tasks that have failed since the last one that did not.
  std::map<std::string, std::set<std::int64_t>> failed_tasks_;
};

}  // namespace warpwatch
