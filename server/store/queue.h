// Ends attempts, and keeps their logs. docs/architecture.md has the state diagram.
//
// Whatever ends an attempt locks the task's row first, and then the attempt's.
#pragma once

#include <span>

#include "server/store/database.h"
#include "server/store/workers.h"
#include "warpwatch/v1/farm_service.pb.h"
#include "warpwatch/v1/worker_service.pb.h"

namespace warpwatch {

struct Finish {
  // AdoptArtifact must have accepted it.
  const v1::FinishTaskRequest* request;
  // For a build that left a program.
  Strings program_needs;
};

// Adopts what a build has left, if anything, and only for an attempt that may still report it.
absl::Status AdoptArtifact(Database& database, const v1::FinishTaskRequest& request);

// In one transaction. Each has its own outcome, as worker_service.proto describes.
std::vector<absl::Status> FinishTasks(Database& database, std::span<const Finish> finishes);

// Takes tasks back from workers whose leases have run out. While the farm is not `settled`, workers
// may not have had a chance to renew, and only those that have restarted lose theirs.
absl::Status ExpireLeases(Database& database, bool settled, absl::Duration lease = kLease);

// Skips runs that have nothing to run: of those with a build that has left no program within this
// time, or of these.
absl::Status SkipEmptyRuns(Database& database, absl::Duration within);
void SkipEmptyRuns(Transaction& transaction, const Strings& runs);

absl::Status AppendLog(Database& database, const v1::AppendLogRequest& request);
absl::StatusOr<v1::ReadLogResponse> ReadLog(Database& database, const v1::ReadLogRequest& request);

}  // namespace warpwatch
