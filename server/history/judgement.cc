#include "server/history/judgement.h"

#include "lib/codegen/kernel_name.h"
#include "lib/compare/measure.h"
#include "lib/compare/verdict.h"
#include "lib/schedule/dates.h"
#include "server/explain/advance.h"
#include "server/history/detect.h"
#include "server/history/filing.h"
#include "server/history/notify.h"
#include "server/history/reruns.h"
#include "server/history/wrong_outputs.h"
#include "server/jobs/report.h"
#include "server/store/failing_items.h"
#include "server/store/investigations.h"
#include "server/store/regression_states.h"
#include "server/store/results.h"

namespace warpwatch {
namespace {

constexpr double kDefaultBudgetSeconds = 600;
// An investigation needs at least this. Regressions beyond what the night's budget covers get none.
constexpr double kMinBudgetSeconds = 60;

absl::StatusOr<std::optional<v1::Comparison>> ComparisonOf(Database& database,
                                                           std::int64_t number) {
  if (number == 0) return std::nullopt;
  ASSIGN_OR_RETURN(const StoredJob job, LoadJob(database, number, /*with_results=*/true));
  if (job.archived) return std::nullopt;
  return ComparisonsOf(job, job.plan.comparisons(0)).at(0);
}

// Adds the suspects that the rerun did not disprove. Returns how many it disproved.
int AddUpheldSuspects(const v1::Rerun& rerun, const v1::Comparison* same_gpu,
                      const v1::Comparison* other_gpu, std::vector<SuspectWithCause>& upheld) {
  int dismissed = 0;
  for (const v1::Suspect& suspect : rerun.suspects()) {
    const std::optional<Blame> blame = BlameFor(suspect, rerun, same_gpu, other_gpu);
    if (!blame) {
      if (same_gpu != nullptr && Works(same_gpu->base())) ++dismissed;
      continue;
    }
    v1::Regression cause;
    cause.set_suite(rerun.bad().track().suite());
    cause.set_blame(std::string(InfoOf(*blame).name));
    cause.set_job(rerun.job());
    *cause.mutable_first_seen() = rerun.bad().time();
    const Differences changes = BlamedChanges(rerun, *blame, same_gpu);
    cause.mutable_changed()->Assign(changes.begin(), changes.end());
    upheld.push_back({suspect, std::move(cause)});
  }
  return dismissed;
}

const char* RetestOutcome(std::optional<bool> reproduced) {
  if (!reproduced.has_value()) return "undecided";
  return *reproduced ? "still affected" : "good again";
}

// Notes the outcome on the regression. If a toolkit was its cause, a kernel that is good with the
// new toolkit has recovered.
absl::Status NoteRetest(Transaction& transaction, const v1::Rerun& rerun,
                        const v1::Comparison& comparison, const v1::Night& night) {
  ASSIGN_OR_RETURN(const v1::Regression regression,
                   LoadRegression(transaction, rerun.retested_regression(), ""));
  const bool caused_by_toolkit = DiffersAlong(regression.changed(), AxisId::kToolkit);
  std::map<std::string, std::set<std::string>> names_by_outcome;
  for (const v1::Suspect& suspect : rerun.suspects()) {
    const std::optional<bool> reproduced = Reproduces(comparison, suspect);
    names_by_outcome[RetestOutcome(reproduced)].insert(
        MeasureOf(suspect) == Measure::kBroken ? "the benchmark" : ShortName(suspect.name()));
    if (reproduced != false || !caused_by_toolkit) continue;
    for (const v1::Suspect& filed : regression.kernels()) {
      if (!filed.recovered() && IsSameKernel(filed, suspect))
        SetEnding(transaction, filed, Ending{ToTime(night.start_time())});
    }
  }
  Strings parts;
  for (const auto& [outcome, names] : names_by_outcome) {
    const std::string subject =
        names.size() > 3 ? Count(names.size(), "kernel") : fmt::to_string(fmt::join(names, ", "));
    parts.push_back(subject + " " + outcome);
  }
  AddNote(transaction, regression.regression(),
          fmt::format("Retested {} with {}{}: {}.", rerun.bad().track().benchmark(),
                      rerun.bad().toolkit(),
                      rerun.job() == 0 ? "" : fmt::format(" in job {}", rerun.job()),
                      fmt::join(parts, "; ")));
  return absl::OkStatus();
}

void ReportChange(Transaction& transaction, const v1::Regression& regression, v1::Night& night) {
  if (regression.closure() == v1::CLOSURE_UNSPECIFIED) {
    night.add_reopened_regressions(regression.regression());
  } else if (regression.closure() == v1::CLOSURE_GONE) {
    night.add_gone_regressions(regression.regression());
  } else {
    night.add_fixed_regressions(regression.regression());
  }
  NotifyOfChange(transaction, regression);
}

absl::Status Recompute(Transaction& transaction, const std::set<std::int64_t>& regressions,
                       const std::string& web_url, v1::Night& night) {
  ASSIGN_OR_RETURN(const auto changed, RecomputeRegressions(transaction, regressions, web_url));
  for (const v1::Regression& regression : changed) ReportChange(transaction, regression, night);
  return absl::OkStatus();
}

absl::Status Announce(Transaction& transaction, const Filed& filed, const v1::Sweep& sweep,
                      const std::string& web_url, v1::Night& night) {
  std::vector<std::int64_t> explicable;
  for (const std::int64_t number : filed.created) {
    night.add_new_regressions(number);
    ASSIGN_OR_RETURN(const v1::Regression regression, LoadRegression(transaction, number, web_url));
    NotifyOfRegression(transaction, regression);
    const Blame blame = ParseBlame(regression.blame());
    if (regression.job() != 0 && (blame == Blame::kCode || blame == Blame::kDriver))
      explicable.push_back(number);
  }
  const double budget = sweep.has_budget_seconds() ? sweep.budget_seconds() : kDefaultBudgetSeconds;
  const double affordable = std::ceil(budget / kMinBudgetSeconds);
  if (affordable < static_cast<double>(explicable.size()))
    explicable.resize(static_cast<std::size_t>(affordable));
  for (const std::int64_t number : explicable)
    RequestInvestigation(transaction, number, budget / static_cast<double>(explicable.size()));
  NotifyOfNight(transaction, night, web_url);
  return absl::OkStatus();
}

std::string CouldNotExplain(const std::string& error) {
  return fmt::format("The farm could not explain it: {}.", error);
}

absl::Status StartFor(Database& database, const Unexplained& wanted) {
  ASSIGN_OR_RETURN(const StoredJob job, LoadJob(database, wanted.job, /*with_results=*/false));
  v1::StartInvestigationRequest request;
  request.set_job(wanted.job);
  request.set_budget_seconds(wanted.budget_seconds);
  request.set_no_run(!wanted.needs_runs);
  request.set_user(job.summary.user());
  const auto number = StartInvestigation(database, request);
  if (absl::IsUnavailable(number.status())) return number.status();
  std::optional<std::string> explanation;
  if (!number.ok()) explanation = CouldNotExplain(ValidText(Message(number.status())));
  return database.Transact([&](Transaction& transaction) {
    SetInvestigation(transaction, wanted.regression, number.value_or(0), explanation);
    return absl::OkStatus();
  });
}

absl::Status CopySummary(Database& database, const Unexplained& pending) {
  ASSIGN_OR_RETURN(const StoredInvestigation stored,
                   LoadInvestigation(database, pending.investigation, /*with_case=*/false));
  const v1::GetInvestigationResponse& report = stored.report;
  std::string summary = report.kernels().empty() ? "" : report.kernels(0).summary();
  if (summary.empty() && !report.error().empty()) summary = CouldNotExplain(report.error());
  if (summary.empty() && report.state() == v1::JOB_STATE_CANCELLED)
    summary = "Its investigation was cancelled.";
  if (summary.empty()) summary = "Its investigation ended without a conclusion.";
  return database.Transact([&](Transaction& transaction) {
    SetInvestigation(transaction, pending.regression, pending.investigation, summary);
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status FollowEvidence(Transaction& transaction, const Suspicions& found,
                            const std::string& web_url, v1::Night& night) {
  std::set<std::int64_t> touched;
  for (const NewEnding& news : found.endings) {
    SetEnding(transaction, news.suspect, news.ending);
    touched.insert(news.regression);
  }
  for (const NewLevel& news : found.new_levels) touched.insert(SetLevel(transaction, news));
  RETURN_IF_ERROR(Recompute(transaction, touched, web_url, night));
  for (const std::int64_t number : found.still_shown) {
    if (!ReopenIfMarkedFixed(transaction, number, ToTime(night.start_time()))) continue;
    ASSIGN_OR_RETURN(const v1::Regression reopened, LoadRegression(transaction, number, web_url));
    ReportChange(transaction, reopened, night);
  }
  return absl::OkStatus();
}

absl::Status EndNight(Database& database, const StoredNight& stored, const std::string& web_url) {
  std::vector<SuspectWithCause> upheld;
  std::vector<std::pair<v1::Rerun, v1::Comparison>> retests;
  int dismissed = 0;
  for (const v1::Rerun& rerun : stored.night.reruns()) {
    ASSIGN_OR_RETURN(const auto same, ComparisonOf(database, rerun.job()));
    ASSIGN_OR_RETURN(const auto other, ComparisonOf(database, rerun.other_job()));
    if (rerun.retested_regression() != 0) {
      ASSIGN_OR_RETURN(const v1::Comparison earlier, ComparisonOfLane(database, rerun.bad()));
      // A retest that neither shows nor clears a wrong output decides nothing.
      const bool decides =
          same && (same->verdict() == v1::VERDICT_BROKEN || ClearsWrongOutputs(earlier, *same));
      retests.emplace_back(rerun, decides ? *same : v1::Comparison());
    } else {
      dismissed +=
          AddUpheldSuspects(rerun, same ? &*same : nullptr, other ? &*other : nullptr, upheld);
    }
  }
  return TransitionNight(database, stored.night, [&](Transaction& transaction, v1::Night& night) {
    LockSuite(transaction, night.suite());
    Filed filed = FileSuspects(transaction, upheld);
    for (const auto& [rerun, comparison] : retests) {
      RETURN_IF_ERROR(NoteRetest(transaction, rerun, comparison, night));
      filed.touched.insert(rerun.retested_regression());
    }
    RETURN_IF_ERROR(Recompute(transaction, filed.touched, web_url, night));
    night.set_dismissed(dismissed);
    night.clear_reruns();
    night.set_state(v1::NIGHT_STATE_ENDED);
    return Announce(transaction, filed, stored.sweep, web_url, night);
  });
}

absl::Status ExplainRegressions(Database& database) {
  ASSIGN_OR_RETURN(const auto unexplained, UnexplainedRegressions(database));
  absl::Status status;
  for (const Unexplained& pending : unexplained) {
    const auto step = [&] {
      return pending.investigation == 0 ? StartFor(database, pending)
                                        : CopySummary(database, pending);
    };
    const auto set_aside = [&](Transaction& transaction, const std::string& error) {
      SetInvestigation(transaction, pending.regression, pending.investigation,
                       CouldNotExplain(error));
    };
    status.Update(TryStep(database, {ItemKind::kRegression, pending.regression, step, set_aside}));
  }
  return status;
}

}  // namespace warpwatch
