#include "server/history/expiry.h"

#include "server/jobs/report.h"
#include "server/store/failing_items.h"
#include "server/store/retention.h"

namespace warpwatch {
namespace {

absl::Status ExpireJob(Database& database, std::int64_t number) {
  ASSIGN_OR_RETURN(const StoredJob job, LoadJob(database, number, /*with_results=*/true));
  if (job.archived) return absl::OkStatus();
  v1::GetReportResponse report = MakeReport(job, {}, /*with_samples=*/false);
  report.add_notes("Its builds, samples and logs have expired.");
  return ArchiveJob(database, report);
}

}  // namespace

absl::Status Expire(Database& database, absl::Duration keep) {
  ASSIGN_OR_RETURN(const auto jobs, ExpiredJobs(database, keep));
  absl::Status status;
  for (const std::int64_t number : jobs) {
    const auto expire = [&] { return ExpireJob(database, number); };
    // A job whose report cannot be made keeps all that it has. Showing it gives the error.
    const auto set_aside = [](Transaction&, const std::string&) {};
    status.Update(TryStep(database, {ItemKind::kJob, number, expire, set_aside}));
  }
  status.Update(DropLostWorkers(database));
  status.Update(DropUnusedBlobs(database));
  return status;
}

}  // namespace warpwatch
