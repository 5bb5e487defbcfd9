// Makes a request ready to be stored as a job.
#pragma once

#include "server/store/database.h"
#include "server/store/jobs.h"
#include "warpwatch/v1/job.pb.h"

namespace warpwatch {

// Checks that its snapshots and data are there, and within the limits.
absl::Status AdoptTrees(Database& database, const v1::JobRequest& request);

// Plans it for today's fleet, checks that its files are there, and adds what earlier runs tell of
// its noise.
absl::StatusOr<v1::JobPlan> PrepareJob(Database& database, const v1::JobRequest& request);

// The workers that DescribeProgress needs for the job. Unless a task is queued, it needs none.
absl::StatusOr<std::vector<v1::Worker>> FleetFor(Database& database, const StoredJob& job);

}  // namespace warpwatch
