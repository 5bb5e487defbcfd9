// A worker's session with the server: its registration, the leases on its attempts, and the results
// that it has not yet delivered.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "lib/rpc/connection.h"
#include "warpwatch/v1/worker_service.pb.h"
#include "worker/daemon/availability.h"
#include "worker/task/attempt.h"

namespace warpwatch {

// Thread-safe, except that only one thread at a time may call Heartbeat.
class ServerSession {
 public:
  // `spool` is the folder for undelivered results. It outlives the process.
  ServerSession(const Connection& farm, const std::string& name, Availability& availability,
                fs::path spool);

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

  // Saves a result on disk, so that it survives a restart. If the result is still there after its
  // attempt has been removed, Heartbeat sends it.
  void SpoolResult(const v1::FinishTaskRequest& report) const;
  void RemoveSpooledResult(const std::string& token) const;

  // The time since the last attempt ended, or zero while an attempt is in progress.
  absl::Duration IdleTime() const;

  void SendLogs();

 private:
  using Attempts = std::map<std::string, std::shared_ptr<Attempt>>;

  Attempts attempts() const;
  absl::Status SendSpooledResults() const;

  const Connection& farm_;
  Availability& availability_;
  const fs::path spool_;
  v1::WorkerSession identity_;
  // The inventory that the server has, or null if the worker must register.
  std::shared_ptr<const v1::Inventory> registered_;

  mutable std::mutex mutex_;
  std::shared_ptr<const v1::Inventory> inventory_;
  Attempts attempts_;
  absl::Time last_busy_ = absl::Now();
};

// Whether the server has accepted a report or refused it permanently, so that resending is useless.
inline bool IsFinalAnswer(const absl::Status& answer) {
  return answer.ok() || absl::IsFailedPrecondition(answer) || absl::IsInvalidArgument(answer) ||
         absl::IsResourceExhausted(answer);
}

}  // namespace warpwatch
