#include "server/store/workers.h"

#include <algorithm>

namespace warpwatch {
namespace {

absl::Status NotRegistered(const std::string& name) {
  return Error(absl::StatusCode::kNotFound, "worker {} is not registered", name);
}

// Installations are numbered. `last_installed` is the last one that the worker has carried out.
void AddToOrders(const v1::OrderWorkersRequest& request, std::uint32_t last_installed,
                 v1::Orders& orders) {
  if (request.action() == v1::WORKER_ACTION_INSTALL) {
    // The new installation includes any that the worker has not carried out yet.
    if (orders.installation() == last_installed) {
      orders.clear_toolkits();
      orders.clear_libraries();
    }
    orders.set_installation(std::max(orders.installation(), last_installed) + 1);
    orders.mutable_toolkits()->MergeFrom(request.toolkits());
    orders.mutable_libraries()->MergeFrom(request.libraries());
    return;
  }
  if (request.action() == v1::WORKER_ACTION_EMPTY_CACHE) {
    orders.set_emptying(orders.emptying() + 1);
    return;
  }
  orders.set_drain(request.action() == v1::WORKER_ACTION_DRAIN);
  // Resuming a worker also puts its GPUs back into service.
  if (!orders.drain()) orders.set_revival(orders.revival() + 1);
}

// Makes the next ExpireLeases take back the worker's tasks, even during its grace period.
void RevokeLeases(Transaction& transaction, const std::string& worker) {
  transaction.Query(
      "UPDATE attempts SET lease_until = '-infinity' WHERE worker = $1 AND ending IS NULL",
      {worker});
}

// Renews the worker's leases and records their progress. Returns the tokens of the attempts that
// the worker no longer holds. A locked attempt is skipped: another transaction is ending it, and
// the next heartbeat will report that.
Strings RenewLeases(Transaction& transaction, const v1::HeartbeatRequest& request,
                    absl::Duration lease) {
  if (request.attempts().empty()) return {};
  Strings tokens, progress;
  for (const v1::HeldAttempt& attempt : request.attempts()) {
    tokens.push_back(attempt.token());
    progress.push_back(attempt.progress());
  }
  const Rows lost = transaction.Query(R"(
      WITH renewed AS (
        UPDATE attempts SET lease_until = farm_now() + $2, detail = ($4::text[])[array_position($3::text[], token)]
        WHERE token = ANY(ARRAY(SELECT token FROM attempts WHERE token = ANY($3::text[]) AND worker = $1
                                AND ending IS NULL FOR NO KEY UPDATE SKIP LOCKED)))
      SELECT held FROM unnest($3::text[]) AS held
      WHERE NOT EXISTS (SELECT FROM attempts WHERE token = held AND worker = $1 AND ending IS NULL OFFSET 0))",
                                      {request.worker().name(), lease, tokens, progress});
  return TextColumn(lost, "held");
}

}  // namespace

absl::Status Registration::Check(const v1::WorkerSession& worker) const {
  if (session.empty()) return NotRegistered(worker.name());
  if (session == worker.session()) return absl::OkStatus();
  return Error(absl::StatusCode::kAborted,
               "another worker has registered as {}; give each its own --name", worker.name());
}

absl::Status RegisterWorker(Database& database, const v1::RegisterWorkerRequest& request,
                            const std::string& owner, absl::Duration lease) {
  const v1::WorkerSession& worker = request.worker();
  return database.Transact([&](Transaction& transaction) {
    const Rows before = transaction.Query(R"(
        SELECT session <> $2 AS restarted,
               owner <> $3 AND EXISTS (SELECT FROM tokens WHERE name = owner AND revoked_at IS NULL) AS name_taken
        FROM workers WHERE name = $1 FOR NO KEY UPDATE)",
                                          {worker.name(), worker.session(), owner});
    if (!before.empty() && before[0].Boolean("name_taken")) {
      return Error(absl::StatusCode::kPermissionDenied,
                   "a worker named {} has joined with another token; choose another --name",
                   worker.name());
    }
    if (!before.empty() && before[0].Boolean("restarted")) RevokeLeases(transaction, worker.name());
    transaction.Query(R"(
        INSERT INTO workers VALUES ($1, $2, $3, farm_now(), farm_now() + $4, $5)
        ON CONFLICT (name) DO UPDATE SET (session, inventory, seen_at, online_until, owner) =
          (excluded.session, excluded.inventory, excluded.seen_at, excluded.online_until, excluded.owner))",
                      {worker.name(), worker.session(),
                       Parameter::Bytes(request.inventory().SerializeAsString()), lease, owner});
    return absl::OkStatus();
  });
}

absl::StatusOr<v1::HeartbeatResponse> RenewWorker(Database& database,
                                                  const v1::HeartbeatRequest& request,
                                                  absl::Duration lease) {
  const std::string& name = request.worker().name();
  return database.With<v1::HeartbeatResponse>(
      [&](Transaction& transaction) -> absl::StatusOr<v1::HeartbeatResponse> {
        // Losing a heartbeat in a crash is harmless, so set_config makes the commit asynchronous.
        const Rows found =
            transaction.Query(R"(
        UPDATE workers SET seen_at = farm_now(), online_until = farm_now() + $2, standing = $3
        WHERE name = $1 RETURNING session, orders, set_config('synchronous_commit', 'off', true) AS commit_mode)",
                              {name, request.leaving() ? absl::ZeroDuration() : lease,
                               Parameter::Bytes(request.standing().SerializeAsString())});
        if (found.empty()) return NotRegistered(name);
        const Registration registration{.session = found[0].Text("session")};
        RETURN_IF_ERROR(registration.Check(request.worker()));
        v1::HeartbeatResponse response;
        RETURN_IF_ERROR(found[0].Parse("orders", *response.mutable_orders()));
        if (request.leaving()) RevokeLeases(transaction, name);
        for (const std::string& token : RenewLeases(transaction, request, lease))
          response.add_revoked_tokens(token);
        return response;
      });
}

absl::StatusOr<std::map<std::string, Registration>> RegistrationsOf(Database& database,
                                                                    const Strings& names) {
  return database.With<std::map<std::string, Registration>>([&](Transaction& transaction) {
    const Rows rows = transaction.Query(R"(
        SELECT name, session, md5(inventory) AS inventory_key FROM workers WHERE name = ANY($1::text[]))",
                                        {names});
    std::map<std::string, Registration> found;
    for (const Row& row : rows) {
      found[row.Text("name")] = {.session = row.Text("session"),
                                 .inventory_key = row.Text("inventory_key")};
    }
    return found;
  });
}

absl::StatusOr<v1::Inventory> InventoryOf(Database& database, const std::string& name) {
  return database.With<v1::Inventory>(
      [&](Transaction& transaction) -> absl::StatusOr<v1::Inventory> {
        const Rows found =
            transaction.Query("SELECT inventory FROM workers WHERE name = $1", {name});
        if (found.empty()) return NotRegistered(name);
        v1::Inventory inventory;
        RETURN_IF_ERROR(found[0].Parse("inventory", inventory));
        return inventory;
      });
}

absl::StatusOr<std::vector<v1::Worker>> ListWorkers(Database& database) {
  using WorkerList = std::vector<v1::Worker>;
  return database.With<WorkerList>([](Transaction& transaction) -> absl::StatusOr<WorkerList> {
    const Rows rows = transaction.Query(R"(
        SELECT name, inventory, online_until > farm_now() AS online, extract(epoch FROM seen_at) AS seen_at,
               running_tasks, standing, orders
        FROM workers LEFT JOIN (
          SELECT worker, count(*) AS running_tasks FROM attempts WHERE ending IS NULL GROUP BY worker
        ) AS busy ON worker = name
        ORDER BY name)");
    WorkerList workers;
    for (const Row& row : rows) {
      v1::Worker& worker = workers.emplace_back();
      worker.set_name(row.Text("name"));
      RETURN_IF_ERROR(row.Parse("inventory", *worker.mutable_inventory()));
      worker.set_online(row.Boolean("online"));
      worker.mutable_seen_time()->set_seconds(row.Integer("seen_at"));
      worker.set_running_tasks(row.Integer("running_tasks"));
      RETURN_IF_ERROR(row.Parse("standing", *worker.mutable_standing()));
      v1::Orders orders;
      RETURN_IF_ERROR(row.Parse("orders", orders));
      worker.set_installing(orders.installation() != 0 &&
                            orders.installation() != worker.standing().installed());
    }
    return workers;
  });
}

absl::StatusOr<std::int64_t> CountOnlineWorkers(Database& database) {
  return database.With<std::int64_t>([](Transaction& transaction) {
    const Row row = transaction.QueryRow(
        "SELECT count(*) AS online FROM workers WHERE online_until > farm_now()");
    return row.Integer("online");
  });
}

absl::StatusOr<Strings> OrderWorkers(Database& database, const v1::OrderWorkersRequest& request) {
  const Strings wanted(request.workers().begin(), request.workers().end());
  return database.With<Strings>([&](Transaction& transaction) -> absl::StatusOr<Strings> {
    Strings names;
    const Rows rows = transaction.Query(R"(
        SELECT name, orders, online_until > farm_now() AS online, standing FROM workers
        WHERE $1::text[] = '{}' OR name = ANY($1) ORDER BY name FOR UPDATE)",
                                        {wanted});
    for (const Row& row : rows) {
      const std::string name = row.Text("name");
      names.push_back(name);
      if (request.action() == v1::WORKER_ACTION_FORGET) {
        if (row.Boolean("online")) return BadInput("worker {} is online; stop it first", name);
        transaction.Query("DELETE FROM workers WHERE name = $1", {name});
        continue;
      }
      v1::Orders orders;
      RETURN_IF_ERROR(row.Parse("orders", orders));
      v1::Standing standing;
      RETURN_IF_ERROR(row.Parse("standing", standing));
      AddToOrders(request, standing.installed(), orders);
      transaction.Query("UPDATE workers SET orders = $2 WHERE name = $1",
                        {name, Parameter::Bytes(orders.SerializeAsString())});
    }
    for (const std::string& name : wanted) {
      if (std::ranges::count(names, name) == 0)
        return Error(absl::StatusCode::kNotFound,
                     "there is no worker {}; `warpwatch workers` lists them", name);
    }
    return names;
  });
}

}  // namespace warpwatch
