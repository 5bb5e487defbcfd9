// Stores jobs and their tasks. A job's state is not stored: it is derived from its tasks' states.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "server/store/database.h"
#include "warpwatch/v1/farm_service.pb.h"
#include "warpwatch/v1/job.pb.h"

namespace warpwatch {

struct StoredTask {
  // The title is not set. `detail` comes from the latest attempt.
  v1::TaskStatus status;
  // For a build: the capabilities that a worker needs to run its program.
  Strings program_needs;
  // Set only if the job was loaded `with_results`.
  v1::TaskResult result;
};

struct StoredJob {
  v1::JobSummary summary;
  v1::JobPlan plan;
  std::map<std::int64_t, StoredTask> tasks;
  // The final report of a job whose tasks have expired. `tasks` is then empty.
  std::optional<v1::GetReportResponse> archived;
};

// Returns the digests of the source snapshots and benchmark data that a request refers to.
std::set<std::string> TreesOf(const v1::JobRequest& request);

// Returns the last three results of this benchmark of this suite on the same GPU model.
absl::StatusOr<std::vector<v1::RunResult>> EarlierRuns(Database& database, const v1::JobPlan& plan,
                                                       const v1::PlannedComparison& planned);

// Queues the plan's tasks and stores the plan with their numbers. A build that is already queued,
// running or succeeded is shared instead of repeated. The plan's trees must have been adopted.
// Returns the job's number.
absl::StatusOr<std::int64_t> InsertJob(Database& database, const v1::JobPlan& plan);
std::int64_t InsertJob(Transaction& transaction, const v1::JobPlan& plan);

absl::StatusOr<StoredJob> LoadJob(Database& database, std::int64_t job, bool with_results);

struct JobFilter {
  // Only jobs with lower numbers, unless it is 0.
  std::int64_t before = 0;
  std::int64_t limit = 1;
  std::int64_t offset = 0;
  // Whether to include the jobs that the farm submitted itself, such as reruns and investigation
  // steps.
  bool all = true;
  // A part of the suite, the submitter, a variant or the purpose.
  std::string text;
};

// Returns jobs newest first.
absl::StatusOr<std::vector<v1::JobSummary>> ListJobs(Database& database, const JobFilter& filter);

// Cancels the job's unended tasks, except builds that another job still needs. Returns the job's
// state afterwards.
absl::StatusOr<v1::JobState> CancelJob(Database& database, std::int64_t job);

// Cancels the listed tasks that are still queued and that only background jobs are waiting for.
absl::Status CancelQueuedBackgroundTasks(Database& database,
                                         const std::vector<std::int64_t>& tasks);

// Serializes the transactions that share, cancel or delete builds, so that a job cannot share a
// build that is being removed.
void LockSharedBuilds(Transaction& transaction);

}  // namespace warpwatch
