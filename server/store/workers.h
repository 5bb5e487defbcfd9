// Stores the fleet: each worker's registration, inventory, heartbeat and pending orders.
#pragma once

#include <map>

#include "server/store/database.h"
#include "warpwatch/v1/admin_service.pb.h"
#include "warpwatch/v1/worker_service.pb.h"

namespace warpwatch {

// A worker that is silent for this long is offline, and loses its tasks.
inline constexpr absl::Duration kLease = absl::Seconds(30);

// `owner` is the name of the worker's token. PERMISSION_DENIED if the worker's name was registered
// with another token that is still valid.
absl::Status RegisterWorker(Database& database, const v1::RegisterWorkerRequest& request,
                            const std::string& owner = "", absl::Duration lease = kLease);

// Handles a heartbeat: keeps the worker online and renews its leases. The caller must set the
// response's interval.
absl::StatusOr<v1::HeartbeatResponse> RenewWorker(Database& database,
                                                  const v1::HeartbeatRequest& request,
                                                  absl::Duration lease = kLease);

struct Registration {
  // Empty if the worker is not registered.
  std::string session;
  // A digest of the worker's inventory.
  std::string inventory_key;

  // NOT_FOUND if the worker is not registered. ABORTED if another process has since registered
  // under its name.
  absl::Status Check(const v1::WorkerSession& worker) const;
};

absl::StatusOr<std::map<std::string, Registration>> RegistrationsOf(Database& database,
                                                                    const Strings& names);
absl::StatusOr<v1::Inventory> InventoryOf(Database& database, const std::string& name);

absl::StatusOr<std::vector<v1::Worker>> ListWorkers(Database& database);
absl::StatusOr<std::int64_t> CountOnlineWorkers(Database& database);

// Records an administrator's order, which workers receive with their next heartbeat. Returns the
// names of the workers that it applies to.
absl::StatusOr<Strings> OrderWorkers(Database& database, const v1::OrderWorkersRequest& request);

}  // namespace warpwatch
