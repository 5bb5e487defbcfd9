// A private PostgreSQL, server and worker under one folder, reachable by its owner alone.
#pragma once

#include <map>
#include <string>

#include <functional>
#include "client/local/postgres.h"
#include "client/local/service.h"
#include "lib/rpc/connection.h"

namespace warpwatch {

// Any number of client processes may use the same local farm at once.
class LocalFarm {
 public:
  enum Freshness {
    // Leave running processes as they are.
    kKeepRunning,
    // Restart a process if warpwatch was upgraded or the choice of toolkits or GPUs has changed.
    kRestartOutdated,
  };

  explicit LocalFarm(const fs::path& home);

  // Starts whatever is not running, and returns when the worker is online.
  absl::Status Up(Freshness freshness) const;
  absl::Status Down() const;
  // Restarts the processes that have died. Fails if none is running, which means a deliberate stop.
  absl::Status Revive() const;

  // Makes every worker that shares this home folder scan for toolkits again, and waits until the
  // local farm's worker has done so.
  absl::Status Rescan() const;

  // Returns the ids of the running processes, by service name.
  absl::StatusOr<std::map<std::string, pid_t>> Pids() const;

  Connection Connect() const { return {"unix:" + Socket().string(), ""}; }

 private:
  fs::path Socket() const { return postgres_.sockets / "server.sock"; }
  absl::StatusOr<Descriptor> Lock() const;
  absl::Status StopOutdated(Freshness freshness) const;
  absl::Status Start(const Service& service) const;
  absl::Status StartAndWait(absl::Time scanned_since) const;
  bool WorkerHasScannedSince(absl::Time time) const;

  fs::path home_;
  fs::path folder_;
  Postgres postgres_;
  Service database_;
  Service server_;
  Service worker_;
};

}  // namespace warpwatch
