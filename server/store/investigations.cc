#include "server/store/investigations.h"

#include <algorithm>
#include <set>

#include "lib/blobs/digest.h"
#include "server/store/jobs.h"
#include "server/store/old_investigations.h"
#include "server/store/stored_enums.h"

namespace warpwatch {
namespace {

// A subquery for the step jobs that are still in progress. The outer query supplies
// `investigations`.
constexpr char kSelectUnendedSteps[] = R"(
    SELECT jobs.id FROM jobs JOIN job_tasks ON job_id = jobs.id JOIN tasks ON tasks.id = task_id
    WHERE investigation_id = investigations.id AND jobs.cancelled_at IS NULL AND tasks.ended_at IS NULL)";

// The key is equal for requests that ask the same question, whoever asks.
std::string RequestKey(v1::StartInvestigationRequest request) {
  request.clear_compile_only_without_gpu();
  request.clear_again();
  request.clear_user();
  return Digest(request.SerializeAsString());
}

// The toolkits, host compilers, GPUs and drivers that the case could use when it was made.
std::set<std::string> ResourcesOf(const v1::Case& facts) {
  std::set<std::string> resources(facts.toolkits().begin(), facts.toolkits().end());
  for (const v1::Inquiry& inquiry : facts.inquiries()) {
    if (inquiry.base().variant().host_compiler() != inquiry.candidate().variant().host_compiler()) {
      for (const std::string& version : facts.host_compilers()) resources.insert("gcc " + version);
    }
    if (!inquiry.has_benchmark()) continue;
    const std::string gpu = inquiry.comparison().gpu();
    resources.insert(gpu);
    if (inquiry.has_profiler()) resources.insert(gpu + " profiler");
    for (const std::string& driver : inquiry.drivers()) resources.insert(gpu + " " + driver);
  }
  return resources;
}

v1::JobState ToJobState(InvestigationState state) {
  if (state == InvestigationState::kRunning) return v1::JOB_STATE_RUNNING;
  if (state == InvestigationState::kCancelled) return v1::JOB_STATE_CANCELLED;
  return v1::JOB_STATE_FINISHED;
}

// Runs a query that has a column "id" in a transaction of its own.
absl::StatusOr<std::vector<std::int64_t>> SelectIds(Database& database, const std::string& sql,
                                                    const std::vector<Parameter>& parameters = {}) {
  return database.With<std::vector<std::int64_t>>([&](Transaction& transaction) {
    return IntegerColumn(transaction.Query(sql, parameters), "id");
  });
}

}  // namespace

absl::StatusOr<std::int64_t> InsertInvestigation(Database& database,
                                                 const v1::StartInvestigationRequest& request,
                                                 const v1::Case& new_case) {
  const std::string key = RequestKey(request);
  return database.With<std::int64_t>([&](Transaction& transaction) -> absl::StatusOr<std::int64_t> {
    // Locking the job keeps two simultaneous requests from each starting an investigation.
    transaction.Query("SELECT FROM jobs WHERE id = $1 FOR NO KEY UPDATE", {request.job()});
    const Rows earlier = transaction.Query(R"(
        SELECT id, facts FROM investigations WHERE job_id = $1 AND case_key = $2 AND state IN ('running', 'finished')
        ORDER BY id DESC LIMIT 1)",
                                           {request.job(), key});
    if (!request.again() && !earlier.empty()) {
      v1::Case earlier_case;
      RETURN_IF_ERROR(earlier[0].Parse("facts", earlier_case));
      if (std::ranges::includes(ResourcesOf(earlier_case), ResourcesOf(new_case)))
        return earlier[0].Integer("id");
    }
    const Row inserted = transaction.QueryRow(
        R"(
        INSERT INTO investigations (job_id, case_key, facts, submitter) VALUES ($1, $2, $3, $4)
        RETURNING id)",
        {request.job(), key, Parameter::Bytes(new_case.SerializeAsString()), request.user()});
    return inserted.Integer("id");
  });
}

absl::StatusOr<StoredInvestigation> LoadInvestigation(Database& database, std::int64_t number,
                                                      bool with_case) {
  const std::string sql = fmt::format(R"(
      SELECT report, CASE WHEN $2 THEN facts END AS facts, job_id, state, submitter,
             array_to_string(ARRAY({}), E'\n') AS unended_jobs
      FROM investigations WHERE id = $1)",
                                      kSelectUnendedSteps);
  return database.With<StoredInvestigation>(
      [&](Transaction& transaction) -> absl::StatusOr<StoredInvestigation> {
        const Rows rows = transaction.Query(sql, {number, with_case});
        if (rows.empty())
          return Error(absl::StatusCode::kNotFound, "there is no investigation {}", number);
        const Row& row = rows[0];
        StoredInvestigation stored{.user = row.Text("submitter")};
        v1::GetInvestigationResponse& report = stored.report;
        RETURN_IF_ERROR(row.Parse("report", report));
        if (with_case) RETURN_IF_ERROR(row.Parse("facts", *report.mutable_case_()));
        UpgradeInvestigation(report);
        report.set_investigation(number);
        report.set_job(row.Integer("job_id"));
        report.set_state(ToJobState(FromStoredName<InvestigationState>(row.Text("state"))));
        const Strings unended = row.Lines("unended_jobs");
        for (v1::InvestigationStep& step : *report.mutable_steps())
          step.set_ended(std::ranges::count(unended, std::to_string(step.job())) == 0);
        return stored;
      });
}

absl::StatusOr<std::vector<std::int64_t>> FinishedInvestigations(Database& database,
                                                                 std::int64_t job) {
  return SelectIds(database, R"(
      SELECT id FROM investigations WHERE job_id = $1 AND state IN ('finished', 'incomplete')
      ORDER BY id DESC)",
                   {job});
}

absl::StatusOr<std::vector<std::int64_t>> ReadyInvestigations(Database& database) {
  const std::string sql = fmt::format(
      "SELECT id FROM investigations WHERE state = 'running' AND NOT EXISTS ({}) ORDER BY id",
      kSelectUnendedSteps);
  return SelectIds(database, sql);
}

absl::Status StoreProgress(Database& database, std::int64_t number, int steps_before,
                           const v1::GetInvestigationResponse& report,
                           const std::vector<v1::JobPlan>& plans, bool complete) {
  InvestigationState state = InvestigationState::kRunning;
  if (plans.empty())
    state = complete ? InvestigationState::kFinished : InvestigationState::kIncomplete;
  return database.Transact([&](Transaction& transaction) {
    const bool unchanged = transaction.HasRows(R"(
        SELECT FROM investigations WHERE id = $1 AND steps = $2 AND state = 'running' FOR NO KEY UPDATE)",
                                               {number, std::int64_t{steps_before}});
    if (!unchanged) return absl::OkStatus();
    v1::GetInvestigationResponse stored = report;
    int step = steps_before;
    for (const v1::JobPlan& plan : plans) {
      const std::int64_t job = InsertJob(transaction, plan);
      transaction.Query("UPDATE jobs SET investigation_id = $2 WHERE id = $1", {job, number});
      stored.mutable_steps(step)->set_job(job);
      ++step;
    }
    transaction.Query("UPDATE investigations SET report = $2, steps = $3, state = $4 WHERE id = $1",
                      {number, Parameter::Bytes(stored.SerializeAsString()), std::int64_t{step},
                       StoredName(state)});
    return absl::OkStatus();
  });
}

void SetInvestigationAside(Transaction& transaction, std::int64_t number,
                           const std::string& error) {
  const Rows running = transaction.Query(
      "SELECT report FROM investigations WHERE id = $1 AND state = 'running' FOR NO KEY UPDATE",
      {number});
  if (running.empty()) return;
  v1::GetInvestigationResponse report;
  if (!running[0].Parse("report", report).ok()) report.Clear();
  report.set_error(error);
  report.add_notes(fmt::format("The investigation kept failing, and was set aside: {}.", error));
  transaction.Query("UPDATE investigations SET report = $2, state = 'incomplete' WHERE id = $1",
                    {number, Parameter::Bytes(report.SerializeAsString())});
}

absl::StatusOr<std::vector<std::int64_t>> CancelInvestigations(Database& database,
                                                               std::int64_t job) {
  // The UPDATE may have to wait for a StoreProgress. A separate SELECT sees the steps that it
  // added.
  RETURN_IF_ERROR(database.Query(
      "UPDATE investigations SET state = 'cancelled' WHERE job_id = $1 AND state = 'running'",
      {job}));
  return SelectIds(database, R"(
      SELECT jobs.id FROM investigations JOIN jobs ON investigation_id = investigations.id
      WHERE job_id = $1 AND state = 'cancelled')",
                   {job});
}

absl::StatusOr<std::int64_t> InvestigationOfRerun(Database& database, std::int64_t job) {
  return database.With<std::int64_t>([&](Transaction& transaction) {
    const Row newest = transaction.QueryRow(R"(
        SELECT max(investigations.id) AS id
        FROM investigations JOIN regressions ON investigation_id = investigations.id
        WHERE investigations.job_id = $1 AND investigations.state IN ('running', 'finished'))",
                                            {job});
    return newest.Integer("id");
  });
}

absl::StatusOr<std::vector<std::int64_t>> InvestigationsOf(Database& database, std::int64_t job) {
  return SelectIds(database, "SELECT id FROM investigations WHERE job_id = $1 ORDER BY id", {job});
}

}  // namespace warpwatch
