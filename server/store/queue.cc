#include "server/store/queue.h"

#include <map>

#include "server/store/blobs.h"
#include "server/store/stored_enums.h"

namespace warpwatch {
namespace {

// After a worker fails at a task, other workers have this long to claim the task first.
constexpr absl::Duration kAvoidFailedWorkerFor = absl::Seconds(3);
// An excused attempt does not count towards its task's limit. From this attempt on, a lost lease is
// never excused, because the task itself may be stalling its workers.
constexpr std::int64_t kFirstUnexcusedAttempt = 10;
// Aborting a task cannot be undone, so the worker of its last attempt gets this many extra lease
// periods to reconnect.
constexpr int kExtraLeasesForLastAttempt = 3;

// {} is an SQL array of the runs to check.
constexpr char kSkipEmptyRuns[] = R"(
    UPDATE tasks SET state = 'skipped', ended_at = farm_now() WHERE id IN (
      SELECT id FROM tasks AS run WHERE id = ANY({}) AND state = 'queued' AND kind = 'run' AND NOT EXISTS (
        SELECT FROM run_builds JOIN tasks AS build ON build.id = build_id
        WHERE run_id = run.id AND (build.ended_at IS NULL OR build.program_needs IS NOT NULL) OFFSET 0)
      FOR NO KEY UPDATE SKIP LOCKED))";

// A condition on an attempt joined to its task. A late attempt has expired, but no other attempt
// has started since, so its result is still accepted.
constexpr char kIsLate[] = "ending = 'expired' AND state = 'queued' AND number = attempts";

struct LockedAttempt {
  // 0 if there is no such attempt.
  std::int64_t task = 0;
  TaskKind kind = TaskKind::kBuild;
  AttemptEnding ending = AttemptEnding::kNotEnded;
  // Whether the lease has run out.
  bool overdue = false;
  // See kIsLate.
  bool late = false;
};

struct FinishedTask {
  std::int64_t task = 0;
  const TaskReport* report = nullptr;
};

// Returns the attempts by token. They are read in a second statement, after the tasks are locked,
// so that the changes of the lock's previous holder are visible.
std::map<std::string, LockedAttempt> LockAttempts(Transaction& transaction, const Strings& tokens) {
  transaction.Query(R"(
      SELECT FROM tasks WHERE id = ANY(ARRAY(SELECT task_id FROM attempts WHERE token = ANY($1::text[])))
      ORDER BY id FOR NO KEY UPDATE)",
                    {tokens});
  std::map<std::string, LockedAttempt> attempts;
  const std::string sql = fmt::format(R"(
      SELECT token, task_id, kind, ending, lease_until <= farm_now() AS overdue, {} AS late
      FROM attempts, LATERAL (SELECT kind, state, attempts FROM tasks WHERE id = task_id OFFSET 0) AS task
      WHERE token = ANY($1::text[]) ORDER BY token FOR NO KEY UPDATE OF attempts)",
                                      kIsLate);
  for (const Row& row : transaction.Query(sql, {tokens})) {
    attempts[row.Text("token")] = {.task = row.Integer("task_id"),
                                   .kind = FromStoredName<TaskKind>(row.Text("kind")),
                                   .ending = FromStoredName<AttemptEnding>(row.Text("ending")),
                                   .overdue = row.Boolean("overdue"),
                                   .late = row.Boolean("late")};
  }
  return attempts;
}

// Queues the task again, or aborts it if this was its last allowed attempt. An `excused` attempt
// does not count towards that limit.
void EndWithoutResult(Transaction& transaction, const std::string& token, AttemptEnding ending,
                      const std::string& detail, bool excused) {
  transaction.Query(
      "UPDATE attempts SET ending = $2, ended_at = farm_now(), detail = $3 WHERE token = $1",
      {token, StoredName(ending), detail});
  transaction.Query(R"(
      UPDATE tasks SET allowed_attempts = allowed_attempts + $3::boolean::integer,
        state = CASE WHEN $3 OR attempts < allowed_attempts THEN 'queued' ELSE 'aborted' END,
        ended_at = CASE WHEN $3 OR attempts < allowed_attempts THEN NULL ELSE farm_now() END,
        avoided_worker = CASE WHEN NOT $3 THEN worker END, avoided_until = farm_now() + $2
      FROM attempts AS attempt WHERE token = $1 AND id = task_id)",
                    {token, kAvoidFailedWorkerFor, excused});
  transaction.Script("NOTIFY warpwatch");
}

// The worker has reported after its lease expired. So it was only disconnected or frozen, the task
// did not crash it, and the attempt should not count against the task.
void ExcuseExpired(Transaction& transaction, const std::string& token) {
  transaction.Query(R"(
      WITH excused AS (
        UPDATE attempts SET ending = 'released', detail = 'the worker was out of reach'
        WHERE token = $1 AND ending = 'expired' AND number < $2
          AND EXISTS (SELECT FROM tasks WHERE id = task_id AND ended_at IS NULL)
        RETURNING task_id)
      UPDATE tasks SET allowed_attempts = allowed_attempts + 1 FROM excused WHERE id = task_id)",
                    {token, kFirstUnexcusedAttempt});
}

v1::TaskState StateAfter(const v1::TaskResult& result) {
  const v1::BuildOutcome outcome = result.build().outcome();
  if (result.has_run() || outcome == v1::BUILD_OUTCOME_BUILT) return v1::TASK_STATE_SUCCEEDED;
  return outcome == v1::BUILD_OUTCOME_TIMED_OUT ? v1::TASK_STATE_TIMED_OUT : v1::TASK_STATE_FAILED;
}

// Empty if the task left none.
std::string ArtifactOf(const v1::TaskResult& result) {
  if (result.has_run()) return result.run().artifact();
  return result.build().outcome() == v1::BUILD_OUTCOME_BUILT ? result.build().artifact() : "";
}

void StoreResults(Transaction& transaction, const std::vector<FinishedTask>& finished) {
  // These are parallel arrays, in which an empty string stands for NULL.
  Strings tokens, tasks, states, results, artifacts, needs;
  bool any_build = false;
  for (const auto& [task, report] : finished) {
    const v1::TaskResult& result = report->request->result();
    const v1::BuildResult& build = result.build();
    const bool built = build.outcome() == v1::BUILD_OUTCOME_BUILT;
    if (result.has_build()) any_build = true;
    tokens.push_back(report->request->token());
    tasks.push_back(std::to_string(task));
    states.push_back(StoredName(StateAfter(result)));
    results.push_back(*Parameter::Bytes(result.SerializeAsString()).text);
    artifacts.push_back(ArtifactOf(result));
    const bool has_program = built && (build.runnable() || build.reassembled());
    needs.push_back(has_program ? *Parameter(report->program_needs).text : "");
  }
  transaction.Query(R"(
      WITH ended AS (
        UPDATE attempts SET ending = 'reported', ended_at = farm_now(), detail = '' WHERE token = ANY($1::text[]))
      UPDATE tasks SET ended_at = farm_now(), (state, result, artifact, program_needs) = (
        SELECT ($3::text[])[place], ($4::bytea[])[place], nullif(($5::text[])[place], ''),
               nullif(($6::text[])[place], '')::text[]
        FROM array_position($2::bigint[], id) AS place)
      WHERE id = ANY($2::bigint[]))",
                    {tokens, tasks, states, results, artifacts, needs});
  // A finished build may have made runs eligible.
  if (any_build) transaction.Script("NOTIFY warpwatch");
}

absl::Status LeaseLost() { return absl::FailedPreconditionError("the attempt has ended"); }

// Checks one report against its attempt. A report without a result takes effect here. A report with
// a result is added to `finished`, so that one statement can store all of the results.
absl::Status AcceptReport(Transaction& transaction, const TaskReport& report,
                          LockedAttempt& attempt, std::vector<FinishedTask>& finished) {
  const v1::FinishTaskRequest& request = *report.request;
  if (attempt.late && request.has_result()) attempt.ending = AttemptEnding::kNotEnded;
  if (attempt.ending == AttemptEnding::kExpired) {
    ExcuseExpired(transaction, request.token());
    return LeaseLost();
  }
  if (attempt.task == 0 || attempt.ending == AttemptEnding::kCancelled) return LeaseLost();
  // The worker is repeating a report that has already been stored.
  if (attempt.ending != AttemptEnding::kNotEnded) return absl::OkStatus();

  const bool has_result =
      attempt.kind == TaskKind::kBuild ? request.result().has_build() : request.result().has_run();
  if (request.released()) {
    EndWithoutResult(transaction, request.token(), AttemptEnding::kReleased, request.farm_error(),
                     /*excused=*/true);
  } else if (request.has_farm_error()) {
    EndWithoutResult(transaction, request.token(), AttemptEnding::kFarmError, request.farm_error(),
                     /*excused=*/false);
  } else if (has_result) {
    finished.push_back({attempt.task, &report});
  } else {
    return BadInput("task {} needs the result of a {}", attempt.task, StoredName(attempt.kind));
  }
  // The same report may occur again in this batch.
  attempt = {.task = attempt.task, .ending = AttemptEnding::kReported};
  return absl::OkStatus();
}

}  // namespace

absl::Status AdoptArtifact(Database& database, const v1::FinishTaskRequest& request) {
  const std::string artifact = ArtifactOf(request.result());
  if (artifact.empty() && request.result().build().outcome() != v1::BUILD_OUTCOME_BUILT)
    return absl::OkStatus();
  const std::string sql = fmt::format(R"(
      SELECT ending IS NOT DISTINCT FROM 'reported' AS reported FROM attempts JOIN tasks ON id = task_id
      WHERE token = $1 AND (ending IS NULL OR ending = 'reported' OR {}))",
                                      kIsLate);
  bool already_reported = false;
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
    const Rows attempt = transaction.Query(sql, {request.token()});
    if (attempt.empty()) return LeaseLost();
    already_reported = attempt[0].Boolean("reported");
    return absl::OkStatus();
  }));
  if (already_reported) return absl::OkStatus();
  return AdoptTree(database, artifact);
}

std::vector<absl::Status> FinishTasks(Database& database, std::span<const TaskReport> reports) {
  Strings tokens;
  for (const TaskReport& report : reports) tokens.push_back(report.request->token());
  std::vector<absl::Status> outcomes;
  const absl::Status status = database.Transact([&](Transaction& transaction) {
    outcomes.clear();
    transaction.Script("SET LOCAL enable_seqscan = off");
    std::map<std::string, LockedAttempt> attempts = LockAttempts(transaction, tokens);
    std::vector<FinishedTask> finished;
    for (const TaskReport& report : reports) {
      LockedAttempt& attempt = attempts[report.request->token()];
      outcomes.push_back(AcceptReport(transaction, report, attempt, finished));
    }
    if (!finished.empty()) StoreResults(transaction, finished);
    return absl::OkStatus();
  });
  if (status.ok()) return outcomes;
  outcomes.assign(reports.size(), status);
  if (absl::IsUnavailable(status) || reports.size() == 1) return outcomes;
  // Retry the reports separately, so that one that cannot be stored does not fail the others.
  for (std::size_t i = 0; i < reports.size(); ++i)
    outcomes[i] = FinishTasks(database, reports.subspan(i, 1))[0];
  return outcomes;
}

absl::Status ExpireLeases(Database& database, bool after_grace_period, absl::Duration lease) {
  return database.Transact([&](Transaction& transaction) {
    // If a worker is online but does not renew a lease, it never received the assignment. A lease
    // that ends at -infinity belongs to a worker that has restarted or left.
    const Rows overdue = transaction.Query(
        R"(
        SELECT token, isfinite(lease_until) AND online_until > farm_now() AND number < $2 AS never_received
        FROM attempts LEFT JOIN workers ON name = worker
        WHERE ending IS NULL AND lease_until <= farm_now() AND ($1 OR NOT isfinite(lease_until))
          AND (online_until > farm_now() OR lease_until + $3 <= farm_now()
               OR (SELECT attempts < allowed_attempts FROM tasks WHERE id = task_id)))",
        {after_grace_period, kFirstUnexcusedAttempt, kExtraLeasesForLastAttempt * lease});
    if (overdue.empty()) return absl::OkStatus();
    std::map<std::string, LockedAttempt> attempts =
        LockAttempts(transaction, TextColumn(overdue, "token"));
    for (const Row& row : overdue) {
      const std::string token = row.Text("token");
      const LockedAttempt& attempt = attempts[token];
      // The attempt may have ended, or been renewed, before the lock was acquired.
      if (attempt.ending != AttemptEnding::kNotEnded || !attempt.overdue) continue;
      const bool never_received = row.Boolean("never_received");
      const char* detail =
          never_received ? "the worker never got it" : "the worker stopped answering";
      EndWithoutResult(transaction, token, AttemptEnding::kExpired, detail,
                       /*excused=*/never_received);
    }
    return absl::OkStatus();
  });
}

absl::Status SkipEmptyRuns(Database& database, absl::Duration within) {
  constexpr char kRunsOfBuildsWithoutProgram[] = R"(ARRAY(
      SELECT run_id FROM tasks, LATERAL (SELECT run_id FROM run_builds WHERE build_id = id OFFSET 0) AS runs
      WHERE kind = 'build' AND program_needs IS NULL AND ended_at > farm_now() - $1::interval))";
  return database.Query(fmt::format(kSkipEmptyRuns, kRunsOfBuildsWithoutProgram), {within});
}

void SkipEmptyRuns(Transaction& transaction, const Strings& runs) {
  transaction.Query(fmt::format(kSkipEmptyRuns, "$1::bigint[]"), {runs});
}

absl::Status AppendLog(Database& database, const v1::AppendLogRequest& request) {
  return database.Transact([&](Transaction& transaction) {
    const bool holds_task = transaction.HasRows(
        R"(
        WITH held AS (SELECT task_id, number FROM attempts WHERE token = $1 AND ending IS NULL),
        added AS (
          INSERT INTO log_chunks (task_id, attempt, sequence, data)
          SELECT task_id, number, $2, $3 FROM held ON CONFLICT DO NOTHING)
        SELECT FROM held)",
        {request.token(), std::int64_t{request.sequence()}, Parameter::Bytes(request.data())});
    return holds_task ? absl::OkStatus() : LeaseLost();
  });
}

absl::StatusOr<v1::ReadLogResponse> ReadLog(Database& database, const v1::ReadLogRequest& request) {
  return database.With<v1::ReadLogResponse>(
      [&](Transaction& transaction) -> absl::StatusOr<v1::ReadLogResponse> {
        // A task with no new chunks gives one row of nulls, and an unknown task gives no row.
        const Rows rows = transaction.Query(R"(
            SELECT chunk.id AS chunk_id, data FROM tasks
            LEFT JOIN log_chunks AS chunk ON task_id = tasks.id AND chunk.id > $2
            WHERE tasks.id = $1 ORDER BY chunk.id LIMIT 16)",
                                            {request.task(), request.cursor()});
        if (rows.empty())
          return Error(absl::StatusCode::kNotFound, "there is no task {}", request.task());
        v1::ReadLogResponse page;
        page.set_cursor(std::max(request.cursor(), rows.back().Integer("chunk_id")));
        for (const Row& row : rows) page.mutable_data()->append(row.Bytes("data"));
        return page;
      });
}

}  // namespace warpwatch
