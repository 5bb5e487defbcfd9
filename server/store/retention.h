// Deletes expired data. docs/history.md states the retention policy.
#pragma once

#include "server/store/database.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// Returns a batch of ended jobs from before that time that no sweep, regression or investigation
// still needs. Their numbers are above `after`.
absl::StatusOr<std::vector<std::int64_t>> ExpiredJobs(Database& database, absl::Time before,
                                                      std::int64_t after);

// Replaces the job's tasks with its final report. The tasks are deleted with their samples and
// logs, unless another job shares them.
absl::Status ArchiveJob(Database& database, const v1::GetReportResponse& report);

// Deletes a job that a user submitted and that has ended, with its investigations. Returns its
// number and those of their steps.
absl::StatusOr<std::vector<std::int64_t>> DeleteJob(Database& database, std::int64_t job);

// Deletes the blobs that nothing refers to and that no client has asked about within `grace`.
// Returns whether any was kept only because one has.
absl::StatusOr<bool> DropUnusedBlobs(Database& database, absl::Duration grace);

// The size of the blobs that DropUnusedBlobs would delete if these jobs were archived first.
absl::StatusOr<std::int64_t> BytesFreedByArchiving(Database& database,
                                                   const std::vector<std::int64_t>& jobs,
                                                   absl::Duration grace);

// Rewrites the large tables, which returns the space of deleted rows to the file system. This locks
// them, so it is refused while any task is running.
absl::Status CompactTables(Database& database);

absl::StatusOr<std::int64_t> DatabaseBytes(Database& database);

// Deletes the workers that have been offline for eight days. Workers that a batch scheduler starts
// would otherwise accumulate.
absl::Status DropLostWorkers(Database& database);

}  // namespace warpwatch
