// Deletes expired data. docs/history.md states the retention policy.
#pragma once

#include "server/store/database.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// Returns a batch of ended jobs that are older than `keep`, and that no sweep, regression or
// investigation still needs.
absl::StatusOr<std::vector<std::int64_t>> ExpiredJobs(Database& database, absl::Duration keep);

// Replaces the job's tasks with its final report. The tasks are deleted with their samples and
// logs, unless another job shares them.
absl::Status ArchiveJob(Database& database, const v1::GetReportResponse& report);

// Deletes the blobs that nothing refers to and that no client has asked about for a day.
absl::Status DropUnusedBlobs(Database& database);

// Deletes the workers that have been offline for eight days. Workers that a batch scheduler starts
// would otherwise accumulate.
absl::Status DropLostWorkers(Database& database);

}  // namespace warpwatch
