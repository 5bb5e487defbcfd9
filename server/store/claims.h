// Leases queued tasks to workers' slots, in batches. docs/architecture.md has the state diagram.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "server/store/database.h"
#include "server/store/stored_enums.h"
#include "server/store/workers.h"
#include "warpwatch/v1/worker_service.pb.h"

namespace warpwatch {

// Build slots or GPUs that can take the same tasks.
struct Slots {
  // The name of each slot's worker. A worker with several slots appears several times.
  Strings workers;
  TaskKind kind = TaskKind::kBuild;
  // The capabilities that all of these slots have. See server/jobs/matching.h.
  Strings offers;
};

// Leases the next queued tasks that the slots can take. The result has one element for each slot,
// which is empty if the slot got no task. A run is eligible only once its builds have ended, and
// only for slots that can run the programs of those builds.
absl::StatusOr<std::vector<std::optional<v1::Assignment>>> ClaimTasks(
    Database& database, const Slots& slots, absl::Duration lease = kLease);

using NeedsByKind = std::map<TaskKind, std::set<std::string>>;

// Returns every capability that a queued task needs. It costs one index lookup for each distinct
// set of needs, however long the queue is.
absl::StatusOr<NeedsByKind> QueuedNeeds(Database& database);

// Returns the snapshots, data and artifacts that the attempt's task uses. FAILED_PRECONDITION if
// the attempt can no longer finish the task.
absl::StatusOr<Strings> TreesOfAttempt(Database& database, const std::string& token);

}  // namespace warpwatch
