#include "server/history/expiry.h"

#include "lib/schedule/dates.h"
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

// A job that fails does not hold up the others. Adds the number that succeeded to `expired`.
absl::Status ExpireJobs(Database& database, absl::Time before, std::uint32_t& expired) {
  absl::Status status;
  for (std::int64_t last = 0;;) {
    ASSIGN_OR_RETURN(const auto jobs, ExpiredJobs(database, before, last));
    if (jobs.empty()) return status;
    for (const std::int64_t number : jobs) {
      const auto expire = [&] {
        RETURN_IF_ERROR(ExpireJob(database, number));
        ++expired;
        return absl::OkStatus();
      };
      // A job whose report cannot be made keeps all that it has. Showing it gives the error.
      const auto set_aside = [](Transaction&, const std::string&) {};
      status.Update(TryStep(database, {ItemKind::kJob, number, expire, set_aside}));
    }
    last = jobs.back();
  }
}

absl::Status Rehearse(Database& database, absl::Time before, absl::Duration grace,
                      v1::CollectGarbageResponse& response) {
  std::vector<std::int64_t> jobs;
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(const auto batch,
                     ExpiredJobs(database, before, jobs.empty() ? 0 : jobs.back()));
    jobs.insert(jobs.end(), batch.begin(), batch.end());
    more = !batch.empty();
  }
  ASSIGN_OR_RETURN(const std::int64_t bytes, BytesFreedByArchiving(database, jobs, grace));
  response.set_expired_jobs(jobs.size());
  response.set_unused_file_bytes(bytes);
  response.set_database_bytes(response.database_bytes_before());
  return absl::OkStatus();
}

}  // namespace

absl::Status Expire(Database& database, absl::Duration keep) {
  ASSIGN_OR_RETURN(const absl::Time now, database.Now());
  std::uint32_t expired = 0;
  absl::Status status = ExpireJobs(database, now - keep, expired);
  status.Update(DropLostWorkers(database));
  status.Update(DropUnusedBlobs(database, /*grace=*/absl::Hours(24)).status());
  return status;
}

absl::StatusOr<v1::CollectGarbageResponse> CollectGarbage(Database& database,
                                                          const v1::CollectGarbageRequest& request,
                                                          absl::Duration keep) {
  v1::CollectGarbageResponse response;
  ASSIGN_OR_RETURN(const std::int64_t bytes_before, DatabaseBytes(database));
  response.set_database_bytes_before(bytes_before);
  ASSIGN_OR_RETURN(const absl::Time now, database.Now());
  // The request's time is in whole seconds, and includes that second.
  const absl::Time before =
      request.has_before() ? ToTime(request.before()) + absl::Seconds(1) : now - keep;
  const absl::Duration grace = request.now() ? absl::ZeroDuration() : absl::Hours(1);
  if (request.dry_run()) {
    RETURN_IF_ERROR(Rehearse(database, before, grace, response));
    return response;
  }
  std::uint32_t expired = 0;
  if (const absl::Status status = ExpireJobs(database, before, expired); !status.ok())
    response.add_notes(fmt::format("A job could not be expired: {}.", Message(status)));
  response.set_expired_jobs(expired);

  ASSIGN_OR_RETURN(const bool kept_recent, DropUnusedBlobs(database, grace));
  if (kept_recent)
    response.add_notes("Unused files from the last hour were kept; --now deletes them too.");
  if (const absl::Status status = CompactTables(database); !status.ok()) {
    response.add_notes(fmt::format(
        "The database will reuse the free space, but could not give it back to the disk: {}.",
        Message(status)));
  }
  ASSIGN_OR_RETURN(const std::int64_t bytes, DatabaseBytes(database));
  response.set_database_bytes(bytes);
  return response;
}

}  // namespace warpwatch
