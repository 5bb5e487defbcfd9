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
                  WHERE bad.track_id = tracks.id AND bad.at <= entries.at AND ended_at IS NULL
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
      SELECT id FROM jobs WHERE report IS NULL AND submitted_at <= $1 AND id > $2
        AND NOT EXISTS (SELECT FROM needed WHERE job_id = jobs.id)
        AND NOT EXISTS (SELECT FROM investigations JOIN needed USING (job_id) WHERE id = investigation_id)
        AND NOT EXISTS (SELECT FROM job_tasks JOIN tasks ON id = task_id WHERE job_id = jobs.id AND ended_at IS NULL)
        AND NOT EXISTS (SELECT FROM failing_items WHERE kind = 'job' AND item = jobs.id AND retry_at IS NULL)
        -- A night in progress may need any job of its sweep, whose submitter is "sweep NAME".
        AND NOT (submitter IN (SELECT 'sweep ' || sweep FROM nights WHERE state <> 'ended'))
      ORDER BY id LIMIT 200)";

constexpr char kSelectUnusedBlobs[] = R"(
      SELECT id FROM blobs WHERE used_at <= farm_now() - $1::interval
        -- A blob with no digest is being uploaded, unless that began a day ago.
        AND (digest IS NOT NULL OR used_at < farm_now() - interval '1 day')
        AND NOT EXISTS (SELECT FROM tree_files WHERE file = digest)
        AND NOT EXISTS (SELECT FROM blob_parts WHERE part_id = id)
        AND NOT EXISTS (SELECT FROM job_trees WHERE tree = digest)
        AND NOT EXISTS (SELECT FROM sweep_trees WHERE tree = digest)
        AND NOT EXISTS (SELECT FROM tasks WHERE artifact = digest))";

// The caller must hold LockSharedBuilds.
void ReleaseTreesAndTasks(Transaction& transaction, std::int64_t job) {
  transaction.Query("DELETE FROM job_trees WHERE job_id = $1", {job});
  const Rows unshared = transaction.Query(R"(
      WITH freed AS (DELETE FROM job_tasks WHERE job_id = $1 RETURNING task_id)
      SELECT task_id FROM freed
      WHERE NOT EXISTS (SELECT FROM job_tasks WHERE task_id = freed.task_id AND job_id <> $1))",
                                          {job});
  const Strings tasks = TextColumn(unshared, "task_id");
  transaction.Query("DELETE FROM run_builds WHERE run_id = ANY($1::bigint[])", {tasks});
  transaction.Query("DELETE FROM log_chunks WHERE task_id = ANY($1::bigint[])", {tasks});
  transaction.Query("DELETE FROM attempts WHERE task_id = ANY($1::bigint[])", {tasks});
  transaction.Query("DELETE FROM tasks WHERE id = ANY($1::bigint[])", {tasks});
}

absl::Status CheckDeletable(Transaction& transaction, std::int64_t job) {
  // The lock keeps an investigation from starting meanwhile.
  const Rows rows = transaction.Query(R"(
      SELECT (SELECT job_id FROM investigations WHERE id = investigation_id) AS investigated_job,
             purpose <> '' OR submitter LIKE 'sweep %' OR EXISTS (SELECT FROM entries WHERE job_id = $1) AS in_history,
             (cancelled_at IS NULL AND EXISTS (
                SELECT FROM job_tasks JOIN tasks ON tasks.id = task_id WHERE job_id = $1 AND ended_at IS NULL))
               OR EXISTS (SELECT FROM investigations WHERE job_id = $1 AND state = 'running') AS running
      FROM jobs WHERE id = $1 FOR UPDATE)",
                                      {job});
  if (rows.empty()) return Error(absl::StatusCode::kNotFound, "there is no job {}", job);
  if (!rows[0].IsNull("investigated_job")) {
    return BadInput("job {} is a step in explaining job {}, and is deleted with that job", job,
                    rows[0].Integer("investigated_job"));
  }
  if (rows[0].Boolean("in_history")) {
    return BadInput(
        "job {} is part of a sweep's history, which is kept; `warpwatch gc --before` deletes the "
        "builds, samples and logs of such jobs",
        job);
  }
  if (rows[0].Boolean("running")) {
    return BadInput(
        "job {0}, or an investigation of it, is running; run `warpwatch cancel {0}` first", job);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::int64_t>> ExpiredJobs(Database& database, absl::Time before,
                                                      std::int64_t after) {
  return database.With<std::vector<std::int64_t>>([&](Transaction& transaction) {
    return IntegerColumn(transaction.Query(kSelectExpiredJobs, {before, after}), "id");
  });
}

absl::Status ArchiveJob(Database& database, const v1::GetReportResponse& report) {
  return database.Transact([&](Transaction& transaction) {
    LockSharedBuilds(transaction);
    transaction.Query("UPDATE jobs SET report = $2 WHERE id = $1 AND report IS NULL",
                      {report.job(), Parameter::Bytes(report.SerializeAsString())});
    ReleaseTreesAndTasks(transaction, report.job());
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<std::int64_t>> DeleteJob(Database& database, std::int64_t job) {
  using Jobs = std::vector<std::int64_t>;
  return database.With<Jobs>([&](Transaction& transaction) -> absl::StatusOr<Jobs> {
    LockSharedBuilds(transaction);
    RETURN_IF_ERROR(CheckDeletable(transaction, job));
    // A step can have been explained in turn.
    const Jobs jobs = IntegerColumn(transaction.Query(R"(
        WITH RECURSIVE doomed AS (
          SELECT $1::bigint AS id
          UNION SELECT jobs.id FROM doomed JOIN investigations ON job_id = doomed.id
          JOIN jobs ON investigation_id = investigations.id)
        SELECT id FROM doomed ORDER BY id)",
                                                      {job}),
                                    "id");
    for (const std::int64_t each : jobs) ReleaseTreesAndTasks(transaction, each);
    // Jobs and investigations refer to each other, so they go in one statement.
    transaction.Query(R"(
        WITH gone AS (DELETE FROM investigations WHERE job_id = ANY($1::bigint[]) RETURNING id),
        forgotten AS (
          DELETE FROM failing_items WHERE (kind = 'job' AND item = ANY($1::bigint[]))
            OR (kind = 'investigation' AND item IN (SELECT id FROM gone)))
        DELETE FROM jobs WHERE id = ANY($1::bigint[]))",
                      {Texts(jobs)});
    return jobs;
  });
}

absl::StatusOr<bool> DropUnusedBlobs(Database& database, absl::Duration grace) {
  const auto has_rows = [&](const std::string& sql, absl::Duration age) {
    return database.With<bool>(
        [&](Transaction& transaction) { return transaction.HasRows(sql, {age}); });
  };
  const std::string delete_some = fmt::format(
      "DELETE FROM blobs WHERE id IN ({} LIMIT 500 FOR UPDATE SKIP LOCKED) RETURNING id",
      kSelectUnusedBlobs);
  // Deleting a tree releases its parts or its files, which a later pass deletes.
  for (bool deleted_any = true; deleted_any;) {
    ASSIGN_OR_RETURN(deleted_any, has_rows(delete_some, grace));
  }
  return has_rows(fmt::format("{} LIMIT 1", kSelectUnusedBlobs), absl::ZeroDuration());
}

// Which blobs become unused is learnt by deleting them, and then undoing that.
absl::StatusOr<std::int64_t> BytesFreedByArchiving(Database& database,
                                                   const std::vector<std::int64_t>& jobs,
                                                   absl::Duration grace) {
  // A blob's parts have sizes of their own.
  const std::string delete_unused = fmt::format(
      "DELETE FROM blobs WHERE id IN ({} FOR UPDATE SKIP LOCKED) "
      "RETURNING CASE WHEN has_parts THEN 0 ELSE coalesce(size_bytes, 0) END AS bytes",
      kSelectUnusedBlobs);
  return database.With<std::int64_t>([&](Transaction& transaction) {
    transaction.Script("SAVEPOINT dry_run");
    LockSharedBuilds(transaction);
    for (const std::int64_t job : jobs) ReleaseTreesAndTasks(transaction, job);
    std::int64_t total = 0;
    for (bool deleted_any = true; deleted_any;) {
      const Rows deleted = transaction.Query(delete_unused, {grace});
      for (const Row& blob : deleted) total += blob.Integer("bytes");
      deleted_any = !deleted.empty();
    }
    transaction.Script("ROLLBACK TO dry_run");
    return total;
  });
}

// Unlike VACUUM FULL, CLUSTER may run in a transaction.
absl::Status CompactTables(Database& database) {
  for (const char* table : {"blob_chunks", "log_chunks", "tasks"}) {
    RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
      if (transaction.HasRows("SELECT FROM tasks WHERE state = 'running' LIMIT 1"))
        return Failure("tasks are running");
      transaction.Script(
          fmt::format("SET LOCAL lock_timeout = '5s'; CLUSTER {0} USING {0}_pkey", table));
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::int64_t> DatabaseBytes(Database& database) {
  return database.With<std::int64_t>([](Transaction& transaction) {
    return transaction.QueryRow("SELECT pg_database_size(current_database()) AS bytes")
        .Integer("bytes");
  });
}

absl::Status DropLostWorkers(Database& database) {
  return database.Query("DELETE FROM workers WHERE online_until < farm_now() - interval '8 days'");
}

}  // namespace warpwatch
