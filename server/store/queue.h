// Ends attempts and stores their logs. docs/architecture.md has the state diagram.
//
// To avoid deadlocks, code that ends an attempt locks the task's row before the attempt's row.
#pragma once

#include <span>

#include "server/store/database.h"
#include "server/store/workers.h"
#include "warpwatch/v1/farm_service.pb.h"
#include "warpwatch/v1/worker_service.pb.h"

namespace warpwatch {

// A worker's report of how an attempt ended.
struct TaskReport {
  // The request must have passed AdoptArtifact.
  const v1::FinishTaskRequest* request;
  // For a build that produced a program: the capabilities that a worker needs to run it.
  Strings program_needs;
};

// Adopts the tree that a successful build produced (see AdoptTree). FAILED_PRECONDITION if the
// attempt can no longer report a result.
absl::Status AdoptArtifact(Database& database, const v1::FinishTaskRequest& request);

// Stores the reports in one transaction. Returns one status for each report, as
// worker_service.proto specifies for FinishTask.
std::vector<absl::Status> FinishTasks(Database& database, std::span<const TaskReport> reports);

// Takes tasks back from workers whose leases have expired. Workers cannot renew their leases while
// the server or database is down, so until `after_grace_period` is true only workers that have
// restarted or left lose their tasks.
absl::Status ExpireLeases(Database& database, bool after_grace_period,
                          absl::Duration lease = kLease);

// These skip queued runs whose builds have all ended without producing a program. The first checks
// the runs of builds that ended at most `within` ago, and the second checks the listed runs.
absl::Status SkipEmptyRuns(Database& database, absl::Duration within);
void SkipEmptyRuns(Transaction& transaction, const Strings& runs);

absl::Status AppendLog(Database& database, const v1::AppendLogRequest& request);
absl::StatusOr<v1::ReadLogResponse> ReadLog(Database& database, const v1::ReadLogRequest& request);

}  // namespace warpwatch
