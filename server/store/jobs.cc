#include "server/store/jobs.h"

#include <limits>
#include <set>

#include "lib/blobs/digest.h"
#include "server/store/queue.h"
#include "server/store/stored_enums.h"

namespace warpwatch {
namespace {

absl::Status NoSuchJob(std::int64_t job) {
  return Error(absl::StatusCode::kNotFound, "there is no job {}; `warpwatch jobs` lists them", job);
}

template <class Repeated>
Strings ToStrings(const Repeated& field) {
  return {field.begin(), field.end()};
}

// Gives each new task of a job its turn, which is its position in the queue. A submitter's tasks
// come after that submitter's earlier ones, and otherwise start at the head of the queue, so that
// different submitters' tasks alternate.
class TurnAllocator {
 public:
  TurnAllocator(Transaction& transaction, const v1::JobRequest& request)
      : transaction_(transaction), request_(request) {}

  std::int64_t Next(TaskKind kind) {
    if (!last_turn_.contains(kind)) last_turn_[kind] = LastTurnTaken(kind);
    return ++last_turn_[kind];
  }

 private:
  // Returns the latest of three turns: the last that is running, the one just before the head of
  // the queue, and the submitter's last that is queued. If there is none, the result is 0.
  std::int64_t LastTurnTaken(TaskKind kind) {
    const Row row =
        transaction_.QueryRow(R"(
        SELECT greatest(
          (SELECT max(turn) FROM tasks WHERE state = 'running' AND kind = $1 AND background = $2),
          (SELECT min(turn) - 1 FROM tasks WHERE state = 'queued' AND kind = $1 AND background = $2),
          (SELECT max(turn) FROM tasks WHERE state = 'queued' AND kind = $1 AND submitter = $3 AND background = $2)
        ) AS turn)",
                              {StoredName(kind), request_.background(), request_.user()});
    return row.Integer("turn");
  }
  Transaction& transaction_;
  const v1::JobRequest& request_;
  std::map<TaskKind, std::int64_t> last_turn_;
};

struct BuildTask {
  std::int64_t task = 0;
  // Whether the task already existed.
  bool reused = false;
};

BuildTask FindOrInsertBuild(Transaction& transaction, const v1::JobRequest& request,
                            const v1::PlannedBuild& build, TurnAllocator& turns) {
  v1::TaskSpec spec;
  *spec.mutable_build() = build.spec();
  const std::string bytes = spec.SerializeAsString();
  const std::string build_key = Digest(bytes);
  const Rows existing = transaction.Query(R"(
      SELECT id, state = 'queued' AS queued FROM tasks
      WHERE build_key = $1 AND state IN ('queued', 'running', 'succeeded'))",
                                          {build_key});
  if (existing.empty()) {
    const Row inserted =
        transaction.QueryRow(R"(
        INSERT INTO tasks (kind, spec, build_key, needs, background, turn, submitter)
        VALUES ('build', $1, $2, $3, $4, $5, $6) RETURNING id)",
                             {Parameter::Bytes(bytes), build_key, ToStrings(build.needs()),
                              request.background(), turns.Next(TaskKind::kBuild), request.user()});
    return {.task = inserted.Integer("id"), .reused = false};
  }
  const std::int64_t task = existing[0].Integer("id");
  if (existing[0].Boolean("queued")) {
    // A shared build moves forward in the queue if this job would have reached it sooner. The
    // queue is ordered by (background, turn), so foreground tasks come first.
    transaction.Query(R"(
        UPDATE tasks SET (background, turn, submitter) = ($2, $3, $4)
        WHERE id = $1 AND (background, turn) > ($2, $3))",
                      {task, request.background(), turns.Next(TaskKind::kBuild), request.user()});
  }
  return {.task = task, .reused = true};
}

// The key is equal for all ordinary runs of one benchmark on one GPU model.
std::string RunKey(const v1::JobPlan& plan, const v1::PlannedComparison& planned) {
  const v1::RunSpec& spec = planned.runs(0).spec();
  Strings key = {plan.request().suite().name(), planned.benchmark(), spec.benchmark().command(),
                 planned.gpu()};
  const v1::Pass pass = spec.effort().focus().pass();
  if (pass != v1::PASS_UNSPECIFIED) key.push_back(v1::Pass_Name(pass));
  return Digest(ShellJoin(key));
}

// Also stores the numbers of the new task and of its builds in `run`.
void InsertRun(Transaction& transaction, const v1::JobPlan& plan,
               const v1::PlannedComparison& planned, v1::PlannedRun& run, TurnAllocator& turns) {
  Strings builds;
  for (v1::RunVariant& variant : *run.mutable_spec()->mutable_variants()) {
    const auto build_index = planned.builds(static_cast<int>(variant.index()));
    variant.set_build_task(plan.builds(static_cast<int>(build_index)).task());
    builds.push_back(std::to_string(variant.build_task()));
  }
  v1::TaskSpec spec;
  *spec.mutable_run() = run.spec();
  const Row inserted = transaction.QueryRow(
      R"(
      INSERT INTO tasks (kind, spec, run_key, needs, background, turn, submitter)
      VALUES ('run', $1, $2, $3, $4, $5, $6) RETURNING id)",
      {Parameter::Bytes(spec.SerializeAsString()), RunKey(plan, planned), ToStrings(run.needs()),
       plan.request().background(), turns.Next(TaskKind::kRun), plan.request().user()});
  run.set_task(inserted.Integer("id"));
  transaction.Query("INSERT INTO run_builds SELECT DISTINCT $1::bigint, unnest($2::bigint[])",
                    {run.task(), builds});
}

v1::JobState JobStateFromRow(const Row& row) {
  if (row.Boolean("cancelled")) return v1::JOB_STATE_CANCELLED;
  if (row.Integer("ended_count") == row.Integer("task_count")) return v1::JOB_STATE_FINISHED;
  return row.Boolean("started") ? v1::JOB_STATE_RUNNING : v1::JOB_STATE_QUEUED;
}

// The jobs that the farm submitted itself are those that have a purpose.
std::vector<v1::JobSummary> SelectSummaries(Transaction& transaction, const JobFilter& filter) {
  const std::int64_t newest =
      filter.before > 0 ? filter.before - 1 : std::numeric_limits<std::int64_t>::max();
  std::vector<v1::JobSummary> summaries;
  const Rows rows =
      transaction.Query(R"(
      SELECT id, suite, array_to_string(variants, E'\n') AS variants, submitter,
             extract(epoch FROM submitted_at)::bigint AS submitted_at, cancelled_at IS NOT NULL AS cancelled,
             task_count, ended_count, started, purpose, investigation_id
      FROM jobs, LATERAL (
        SELECT count(*) AS task_count, count(ended_at) AS ended_count, bool_or(attempts > 0) AS started
        FROM job_tasks JOIN tasks ON tasks.id = task_id WHERE job_id = jobs.id) AS progress
      WHERE id <= $1 AND ($3 OR purpose = '')
        AND ($5 = '' OR strpos(lower(concat_ws(' ', suite, submitter, purpose, array_to_string(variants, ' '))), lower($5)) > 0)
      ORDER BY id DESC LIMIT $2 OFFSET $4)",
                        {newest, filter.limit, filter.all, filter.offset, filter.text});
  for (const Row& row : rows) {
    v1::JobSummary& summary = summaries.emplace_back();
    summary.set_job(row.Integer("id"));
    summary.set_suite(row.Text("suite"));
    for (const std::string& label : row.Lines("variants")) summary.add_variants(label);
    summary.set_user(row.Text("submitter"));
    summary.set_purpose(row.Text("purpose"));
    summary.set_investigation(row.Integer("investigation_id"));
    summary.mutable_submit_time()->set_seconds(row.Integer("submitted_at"));
    summary.set_tasks(row.Integer("task_count"));
    summary.set_ended_tasks(row.Integer("ended_count"));
    summary.set_state(JobStateFromRow(row));
  }
  return summaries;
}

absl::StatusOr<v1::JobSummary> SummaryOf(Transaction& transaction, std::int64_t job) {
  if (job <= 0 || job == std::numeric_limits<std::int64_t>::max()) return NoSuchJob(job);
  const std::vector<v1::JobSummary> found = SelectSummaries(transaction, {.before = job + 1});
  if (found.empty() || found[0].job() != job) return NoSuchJob(job);
  return found[0];
}

absl::Status LoadTasks(Transaction& transaction, bool with_results, StoredJob& job) {
  const Rows rows = transaction.Query(R"(
      SELECT id, kind, state, reused, attempts, worker, detail,
             array_to_string(program_needs, E'\n') AS program_needs, CASE WHEN $2 THEN result END AS result
      FROM job_tasks JOIN tasks ON id = job_tasks.task_id
      LEFT JOIN attempts AS latest ON latest.task_id = id AND number = attempts
      WHERE job_id = $1)",
                                      {job.summary.job(), with_results});
  for (const Row& row : rows) {
    StoredTask& task = job.tasks[row.Integer("id")];
    task.status.set_task(row.Integer("id"));
    task.status.set_kind(row.Text("kind"));
    task.status.set_state(FromStoredName<v1::TaskState>(row.Text("state")));
    task.status.set_reused(row.Boolean("reused"));
    task.status.set_attempts(row.Integer("attempts"));
    task.status.set_worker(row.Text("worker"));
    task.status.set_detail(row.Text("detail"));
    task.program_needs = row.Lines("program_needs");
    RETURN_IF_ERROR(row.Parse("result", task.result));
  }
  return absl::OkStatus();
}

}  // namespace

void LockSharedBuilds(Transaction& transaction) {
  transaction.Query("SELECT pg_advisory_xact_lock(hashtext('warpwatch builds'))");
}

std::set<std::string> TreesOf(const v1::JobRequest& request) {
  std::set<std::string> trees;
  if (request.revisions().empty() && request.variants().empty()) trees.insert(request.snapshot());
  for (const v1::Variant& variant : request.variants()) {
    trees.insert(variant.revision().snapshot());
    if (variant.has_reassembly()) trees.insert(variant.reassembly().artifact());
  }
  for (const v1::Revision& revision : request.revisions()) trees.insert(revision.snapshot());
  for (const v1::Benchmark& benchmark : request.suite().benchmarks()) {
    if (!benchmark.data().empty()) trees.insert(benchmark.data());
  }
  return trees;
}

absl::StatusOr<std::vector<v1::RunResult>> EarlierRuns(Database& database, const v1::JobPlan& plan,
                                                       const v1::PlannedComparison& planned) {
  using Runs = std::vector<v1::RunResult>;
  return database.With<Runs>([&](Transaction& transaction) -> absl::StatusOr<Runs> {
    const Rows rows = transaction.Query(R"(
        SELECT result FROM tasks WHERE kind = 'run' AND state = 'succeeded' AND run_key = $1
        ORDER BY id DESC LIMIT 3)",
                                        {RunKey(plan, planned)});
    Runs runs;
    for (const Row& row : rows) {
      v1::TaskResult result;
      // One damaged result must not keep the benchmark from being submitted again.
      if (row.Parse("result", result).ok()) runs.push_back(std::move(*result.mutable_run()));
    }
    return runs;
  });
}

std::int64_t InsertJob(Transaction& transaction, const v1::JobPlan& plan) {
  LockSharedBuilds(transaction);
  v1::JobPlan stored = plan;
  TurnAllocator turns(transaction, plan.request());
  std::map<std::int64_t, bool> reused_by_task;
  for (v1::PlannedBuild& build : *stored.mutable_builds()) {
    if (!build.unsupported_reason().empty()) continue;
    const BuildTask found = FindOrInsertBuild(transaction, plan.request(), build, turns);
    build.set_task(found.task);
    // A build that occurs twice in one plan does not count as reused the second time.
    reused_by_task.try_emplace(found.task, found.reused);
  }
  for (v1::PlannedComparison& comparison : *stored.mutable_comparisons()) {
    for (v1::PlannedRun& run : *comparison.mutable_runs()) {
      InsertRun(transaction, stored, comparison, run, turns);
      reused_by_task[run.task()] = false;
    }
  }
  Strings labels;
  for (const v1::Variant& variant : plan.variants()) labels.push_back(variant.label());
  const v1::JobRequest& request = plan.request();
  const Row inserted =
      transaction.QueryRow(R"(
      INSERT INTO jobs (suite, variants, submitter, purpose, plan) VALUES ($1, $2, $3, $4, $5)
      RETURNING id)",
                           {request.suite().name(), labels, request.user(), request.purpose(),
                            Parameter::Bytes(stored.SerializeAsString())});
  const std::int64_t job = inserted.Integer("id");
  for (const std::string& tree : TreesOf(request)) {
    transaction.Query("INSERT INTO job_trees VALUES ($1, $2)", {job, tree});
  }
  Strings tasks, reused_flags;
  for (const auto& [task, reused] : reused_by_task) {
    tasks.push_back(std::to_string(task));
    reused_flags.push_back(fmt::to_string(reused));
  }
  transaction.Query("INSERT INTO job_tasks SELECT $1, * FROM unnest($2::bigint[], $3::boolean[])",
                    {job, tasks, reused_flags});
  SkipEmptyRuns(transaction, tasks);
  // Wake every server's dispatcher, which hands queued tasks to waiting workers.
  transaction.Script("NOTIFY warpwatch");
  return job;
}

absl::StatusOr<std::int64_t> InsertJob(Database& database, const v1::JobPlan& plan) {
  return database.With<std::int64_t>(
      [&](Transaction& transaction) { return InsertJob(transaction, plan); });
}

absl::StatusOr<StoredJob> LoadJob(Database& database, std::int64_t job, bool with_results) {
  StoredJob stored;
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
    transaction.Script("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY");
    ASSIGN_OR_RETURN(stored.summary, SummaryOf(transaction, job));
    const Row row = transaction.QueryRow("SELECT plan, report FROM jobs WHERE id = $1", {job});
    RETURN_IF_ERROR(row.Parse("plan", stored.plan));
    if (!row.IsNull("report")) return row.Parse("report", stored.archived.emplace());
    return LoadTasks(transaction, with_results, stored);
  }));
  return stored;
}

absl::StatusOr<std::vector<v1::JobSummary>> ListJobs(Database& database, const JobFilter& filter) {
  return database.With<std::vector<v1::JobSummary>>(
      [&](Transaction& transaction) { return SelectSummaries(transaction, filter); });
}

absl::StatusOr<v1::JobState> CancelJob(Database& database, std::int64_t job) {
  v1::JobState state = v1::JOB_STATE_UNSPECIFIED;
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
    LockSharedBuilds(transaction);
    ASSIGN_OR_RETURN(const v1::JobSummary summary, SummaryOf(transaction, job));
    state = summary.state();
    if (state == v1::JOB_STATE_FINISHED || state == v1::JOB_STATE_CANCELLED)
      return absl::OkStatus();
    state = v1::JOB_STATE_CANCELLED;
    transaction.Query("UPDATE jobs SET cancelled_at = farm_now() WHERE id = $1", {job});
    transaction.Query(R"(
      UPDATE tasks SET state = 'cancelled', ended_at = farm_now()
      WHERE ended_at IS NULL AND id IN (SELECT task_id FROM job_tasks WHERE job_id = $1)
        AND NOT EXISTS (SELECT FROM job_tasks JOIN jobs ON jobs.id = job_id
                        WHERE task_id = tasks.id AND cancelled_at IS NULL))",
                      {job});
    transaction.Query(R"(
      UPDATE attempts SET ending = 'cancelled', ended_at = farm_now(), detail = ''
      FROM job_tasks JOIN tasks ON id = task_id
      WHERE job_id = $1 AND attempts.task_id = id AND state = 'cancelled' AND ending IS NULL)",
                      {job});
    return absl::OkStatus();
  }));
  return state;
}

absl::Status CancelQueuedBackgroundTasks(Database& database,
                                         const std::vector<std::int64_t>& tasks) {
  return database.Transact([&](Transaction& transaction) {
    LockSharedBuilds(transaction);
    transaction.Query(R"(
        UPDATE tasks SET state = 'cancelled', ended_at = farm_now()
        WHERE id = ANY($1::bigint[]) AND state = 'queued' AND background)",
                      {Texts(tasks)});
    transaction.Script("NOTIFY warpwatch");
    return absl::OkStatus();
  });
}

}  // namespace warpwatch
