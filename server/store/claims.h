// Leases queued tasks to slots, many at a time. docs/architecture.md has the state diagram.
#pragma once

#include <optional>
#include <set>

#include "server/store/database.h"
#include "server/store/stored_enums.h"
#include "server/store/workers.h"
#include "warpwatch/v1/worker_service.pb.h"

namespace warpwatch {

// Build slots or GPUs that can take the same tasks.
struct Slots {
  // One name for each.
  Strings workers;
  TaskKind kind = TaskKind::kBuild;
  Strings offers;
};

// Leases the next tasks whose needs they offer, and gives each slot's in turn. A run also waits
// until its builds have ended, and needs what their programs need.
absl::StatusOr<std::vector<std::optional<v1::Assignment>>> ClaimTasks(
    Database& database, const Slots& slots, absl::Duration lease = kLease);

using NeedsByKind = std::map<TaskKind, std::set<std::string>>;

// Returns every capability that a queued task needs. It costs one index lookup for each distinct
// set of needs, however long the queue is.
absl::StatusOr<NeedsByKind> QueuedNeeds(Database& database);

// The snapshots, data and artifacts of the attempt's task. FAILED_PRECONDITION unless the attempt
// can still finish it.
absl::StatusOr<Strings> TreesOfAttempt(Database& database, const std::string& token);

}  // namespace warpwatch
