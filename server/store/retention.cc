#include "server/store/retention.h"

#include "server/store/jobs.h"

namespace warpwatch {

namespace {

// A job is kept while a rerun or an investigation may need it. That is so if it produced the last
// good entry of a sweep's track, or belongs to an open or acknowledged regression or to a running
// investigation. The steps of such a job's investigations are kept too. A track's last good entry
// is its newest that is not broken and that precedes every unfixed, unrecovered regression blamed
// on code. A job that has a `report` is already archived.
constexpr char kSelectExpiredJobs[] = R"(
      WITH needed_entries AS (
        SELECT (SELECT id FROM entries WHERE track_id = tracks.id AND broken = '' AND NOT EXISTS (
                  SELECT FROM members JOIN entries AS bad ON bad.id = bad_entry
                  JOIN regressions ON regressions.id = regression_id
                  WHERE bad.track_id = tracks.id AND bad.at <= entries.at AND recovered_at IS NULL
                    AND state <> 'fixed' AND blame = 'code')
                ORDER BY at DESC LIMIT 1) AS id
        FROM tracks WHERE sweep IN (SELECT name FROM sweeps)
        UNION SELECT unnest(ARRAY[good_entry, bad_entry])
        FROM members JOIN regressions ON regressions.id = regression_id WHERE state IN ('open', 'acknowledged')
      ), needed AS (
        SELECT job_id FROM entries JOIN needed_entries USING (id)
        UNION SELECT job_id FROM regressions WHERE state IN ('open', 'acknowledged')
        UNION SELECT job_id FROM investigations WHERE state = 'running'
      )
      SELECT id FROM jobs WHERE report IS NULL AND submitted_at < farm_now() - $1::interval
        AND NOT EXISTS (SELECT FROM needed WHERE job_id = jobs.id)
        AND NOT EXISTS (SELECT FROM investigations JOIN needed USING (job_id) WHERE id = investigation_id)
        AND NOT EXISTS (SELECT FROM job_tasks JOIN tasks ON id = task_id WHERE job_id = jobs.id AND ended_at IS NULL)
        AND NOT EXISTS (SELECT FROM failing_items WHERE kind = 'job' AND item = jobs.id AND retry_at IS NULL)
        -- A night in progress may need any job of its sweep, whose submitter is "sweep NAME".
        AND NOT (submitter IN (SELECT 'sweep ' || sweep FROM nights WHERE state <> 'ended'))
      ORDER BY id LIMIT 200)";

constexpr char kDeleteSomeUnusedBlobs[] = R"(
      DELETE FROM blobs WHERE id IN (
        SELECT id FROM blobs WHERE used_at < farm_now() - interval '1 day'
          AND NOT EXISTS (SELECT FROM tree_files WHERE file = digest)
          AND NOT EXISTS (SELECT FROM blob_parts WHERE part_id = id)
          AND NOT EXISTS (SELECT FROM job_trees WHERE tree = digest)
          AND NOT EXISTS (SELECT FROM sweep_trees WHERE tree = digest)
          AND NOT EXISTS (SELECT FROM tasks WHERE artifact = digest)
        LIMIT 500 FOR UPDATE SKIP LOCKED)
      RETURNING id)";

}  // namespace

absl::StatusOr<std::vector<std::int64_t>> ExpiredJobs(Database& database, absl::Duration keep) {
  return database.With<std::vector<std::int64_t>>([&](Transaction& transaction) {
    return IntegerColumn(transaction.Query(kSelectExpiredJobs, {keep}), "id");
  });
}

absl::Status ArchiveJob(Database& database, const v1::GetReportResponse& report) {
  return database.Transact([&](Transaction& transaction) {
    LockSharedBuilds(transaction);
    transaction.Query("UPDATE jobs SET report = $2 WHERE id = $1 AND report IS NULL",
                      {report.job(), Parameter::Bytes(report.SerializeAsString())});
    transaction.Query("DELETE FROM job_trees WHERE job_id = $1", {report.job()});
    const Rows unshared = transaction.Query(R"(
        WITH freed AS (DELETE FROM job_tasks WHERE job_id = $1 RETURNING task_id)
        SELECT task_id FROM freed
        WHERE NOT EXISTS (SELECT FROM job_tasks WHERE task_id = freed.task_id AND job_id <> $1))",
                                            {report.job()});
    const Strings tasks = TextColumn(unshared, "task_id");
    transaction.Query("DELETE FROM run_builds WHERE run_id = ANY($1::bigint[])", {tasks});
    transaction.Query("DELETE FROM log_chunks WHERE task_id = ANY($1::bigint[])", {tasks});
    transaction.Query("DELETE FROM attempts WHERE task_id = ANY($1::bigint[])", {tasks});
    transaction.Query("DELETE FROM tasks WHERE id = ANY($1::bigint[])", {tasks});
    return absl::OkStatus();
  });
}

absl::Status DropUnusedBlobs(Database& database) {
  // Deleting a tree releases its parts or its files, which a later pass deletes.
  while (true) {
    const absl::StatusOr<bool> deleted_any = database.With<bool>(
        [](Transaction& transaction) { return transaction.HasRows(kDeleteSomeUnusedBlobs); });
    if (!deleted_any.ok()) return deleted_any.status();
    if (!*deleted_any) return absl::OkStatus();
  }
}

absl::Status DropLostWorkers(Database& database) {
  return database.Query("DELETE FROM workers WHERE online_until < farm_now() - interval '8 days'");
}

}  // namespace warpwatch
