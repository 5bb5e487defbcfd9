#include "server/explain/advance.h"

#include "server/explain/capture.h"
#include "server/explain/case.h"
#include "server/explain/investigate.h"
#include "server/explain/symptom.h"
#include "server/jobs/submission.h"
#include "server/store/failing_items.h"
#include "server/store/investigations.h"
#include "server/store/workers.h"

namespace warpwatch {
namespace {

absl::Status Advance(Database& database, std::int64_t number) {
  ASSIGN_OR_RETURN(const StoredInvestigation stored,
                   LoadInvestigation(database, number, /*with_case=*/true));
  const v1::GetInvestigationResponse& before = stored.report;
  std::vector<EndedStep> steps;
  // False once a step has been cancelled or aborted.
  bool complete = true;
  for (const v1::InvestigationStep& step : before.steps()) {
    if (!step.ended()) return absl::OkStatus();  // Another server has moved it on.
    ASSIGN_OR_RETURN(StoredJob job, LoadJob(database, step.job(), /*with_results=*/true));
    for (const auto& [id, task] : job.tasks)
      complete &= task.status.state() != v1::TASK_STATE_ABORTED;
    complete &= job.summary.state() == v1::JOB_STATE_FINISHED;
    steps.push_back({step, std::move(job)});
  }
  Turn turn = Investigate(before.case_(), steps);
  *turn.report.mutable_steps() = before.steps();
  std::vector<v1::JobPlan> plans;
  for (WantedStep& wanted : turn.wanted) {
    wanted.request.set_user(stored.user);
    const v1::JobRequest& job = before.case_().request();
    wanted.request.set_background(job.background() && stored.user == job.user());
    wanted.request.set_purpose(
        fmt::format("to explain job {}: {}", before.job(), wanted.step.title()));
    const auto plan = PrepareJob(database, wanted.request);
    if (absl::IsUnavailable(plan.status())) return plan.status();
    if (!plan.ok()) {
      turn.report.add_notes(fmt::format("It stopped early, at \"{}\": {}.", wanted.step.title(),
                                        Message(plan.status())));
      *turn.report.mutable_steps() = before.steps();
      return StoreProgress(database, number, before.steps_size(), turn.report, {},
                           /*complete=*/false);
    }
    plans.push_back(*plan);
    *turn.report.add_steps() = wanted.step;
  }
  return StoreProgress(database, number, before.steps_size(), turn.report, plans, complete);
}

// Whether a finished investigation already has the code of the first subject that `wanted` is
// about.
bool Covers(const v1::GetInvestigationResponse& finished, const v1::Case& wanted) {
  if (wanted.inquiries().empty()) return false;
  const v1::Comparison& comparison = wanted.inquiries(0).comparison();
  const int subject = wanted.inquiries(0).subjects(0);
  return std::ranges::any_of(finished.kernels(), [&](const v1::Explanation& explanation) {
    if (explanation.benchmark() != comparison.benchmark() ||
        explanation.gpu() != comparison.gpu() ||
        explanation.candidate() != comparison.candidate().label())
      return false;
    // Neither a whole benchmark nor a library's kernel has code to list.
    if (subject == kWholeBenchmark) {
      const v1::Inquiry& inquiry =
          finished.case_().inquiries(static_cast<int>(explanation.inquiry()));
      return std::ranges::count(inquiry.subjects(), kWholeBenchmark) > 0;
    }
    const v1::KernelComparison& row = comparison.kernels(subject);
    return explanation.name() == row.name() &&
           (!explanation.code().empty() || !row.has_same_code());
  });
}

}  // namespace

absl::StatusOr<std::int64_t> StartInvestigation(Database& database,
                                                const v1::StartInvestigationRequest& request) {
  const bool explains = !request.code_only() && !request.tune() && !request.capture();
  if (!request.again() && explains && !request.no_run() && request.kernel().empty() &&
      request.cures().empty() && !request.has_budget_seconds()) {
    // A sweep may already have started one for this job.
    ASSIGN_OR_RETURN(const std::int64_t automatic, InvestigationOfRerun(database, request.job()));
    if (automatic != 0) return automatic;
  }
  ASSIGN_OR_RETURN(StoredJob job, LoadJob(database, request.job(), /*with_results=*/true));
  ASSIGN_OR_RETURN(const Fleet fleet, ListWorkers(database));
  ASSIGN_OR_RETURN(v1::Case made, MakeCase(std::move(job), request, fleet));
  if (made.code_only() && (!request.again() || made.capture())) {
    ASSIGN_OR_RETURN(const auto finished, FinishedInvestigations(database, request.job()));
    for (const std::int64_t number : finished) {
      ASSIGN_OR_RETURN(const StoredInvestigation stored,
                       LoadInvestigation(database, number, /*with_case=*/true));
      if (stored.report.case_().code_only() || !Covers(stored.report, made)) continue;
      if (!made.capture()) return number;
      for (const v1::Explanation& kernel : stored.report.kernels())
        made.mutable_summaries()->insert({SummaryKey(kernel), kernel.summary()});
    }
  }
  return InsertInvestigation(database, request, made);
}

absl::Status AdvanceInvestigations(Database& database) {
  ASSIGN_OR_RETURN(const auto ready, ReadyInvestigations(database));
  absl::Status status;
  for (const std::int64_t number : ready) {
    const auto advance = [&] { return Advance(database, number); };
    const auto set_aside = [&](Transaction& transaction, const std::string& error) {
      SetInvestigationAside(transaction, number, error);
    };
    status.Update(TryStep(database, {ItemKind::kInvestigation, number, advance, set_aside}));
  }
  return status;
}

}  // namespace warpwatch
