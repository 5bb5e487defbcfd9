#include "server/history/expiry.h"

#include "server/jobs/report.h"
#include "server/store/retention.h"

namespace warpwatch {

absl::Status Expire(Database& database, absl::Duration keep) {
  ASSIGN_OR_RETURN(const auto jobs, ExpiredJobs(database, keep));
  for (const std::int64_t number : jobs) {
    ASSIGN_OR_RETURN(const StoredJob job, LoadJob(database, number, /*with_results=*/true));
    if (job.archived) continue;
    v1::GetReportResponse report = MakeReport(job, {}, /*with_samples=*/false);
    report.add_notes("Its builds, samples and logs have expired.");
    RETURN_IF_ERROR(ArchiveJob(database, report));
  }
  RETURN_IF_ERROR(DropLostWorkers(database));
  return DropUnusedBlobs(database);
}

}  // namespace warpwatch
