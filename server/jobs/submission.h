// Makes a request ready to be stored as a job.
#pragma once

#include "server/store/database.h"
#include "server/store/jobs.h"
#include "warpwatch/v1/job.pb.h"

namespace warpwatch {

// Checks that the request's snapshots and data are stored, and are within the limits.
absl::Status AdoptTrees(Database& database, const v1::JobRequest& request);

// Plans the request for the current fleet, checks that its files are stored, and adds the noise
// that earlier runs of its benchmarks showed.
absl::StatusOr<v1::JobPlan> PrepareJob(Database& database, const v1::JobRequest& request);

// The workers that DescribeProgress needs for the job. Unless a task is queued, it needs none.
absl::StatusOr<std::vector<v1::Worker>> FleetFor(Database& database, const StoredJob& job);

}  // namespace warpwatch
