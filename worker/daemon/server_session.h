// A worker's session with the server: its registration, the leases on its attempts, and the results
// that it has not yet delivered.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "lib/rpc/connection.h"
#include "warpwatch/v1/worker_service.pb.h"
#include "worker/daemon/availability.h"
#include "worker/daemon/result_spool.h"
#include "worker/task/attempt.h"

namespace warpwatch {

// Thread-safe, except that only one thread at a time may call Heartbeat.
class ServerSession {
 public:
  // `spool` is the folder for undelivered results. It outlives the process.
  ServerSession(const WorkerSettings& settings, Availability& availability, fs::path spool);

  const v1::WorkerSession& identity() const { return identity_; }

  std::shared_ptr<const v1::Inventory> inventory() const;
  // The next Heartbeat sends the new inventory to the server.
  void SetInventory(v1::Inventory inventory);

  // Registers if necessary, renews the leases, and stops the attempts whose leases were revoked.
  // Returns the time until the next call. ABORTED means that another process has taken the name.
  absl::StatusOr<absl::Duration> Heartbeat();
  void Unregister();

  std::shared_ptr<Attempt> AddAttempt(const std::string& token);
  void RemoveAttempt(const std::string& token);

  const ResultSpool& spool() const { return spool_; }
  // Sends the spooled results whose attempts are no longer in progress. This may take a long time.
  void SendSpooledResults(const std::stop_token& stop) const;

  // The time since the last attempt ended, or zero while an attempt is in progress.
  absl::Duration IdleTime() const;

  void SendLogs(const Connection& farm);

 private:
  using Attempts = std::map<std::string, std::shared_ptr<Attempt>>;

  Attempts attempts() const;
  absl::StatusOr<bool> ShouldWaitToRegister();

  const WorkerSettings& settings_;
  // Heartbeats have a connection of their own, so that they never queue behind a large transfer.
  const Connection heartbeat_connection_;
  Availability& availability_;
  const ResultSpool spool_;
  v1::WorkerSession identity_;
  // The inventory that the server has, or null if the worker must register.
  std::shared_ptr<const v1::Inventory> registered_;
  // When the worker stops waiting for results that a previous process has left.
  std::optional<absl::Time> end_of_wait_;

  mutable std::mutex mutex_;
  std::shared_ptr<const v1::Inventory> inventory_;
  Attempts attempts_;
  absl::Time last_busy_ = absl::Now();
};

}  // namespace warpwatch
