#include "server/history/nights.h"

#include <fmt/ranges.h>

#include <map>
#include <set>

#include "lib/report/states.h"
#include "lib/schedule/cron.h"
#include "lib/schedule/dates.h"
#include "lib/suite/local_suite.h"
#include "server/history/git_source.h"
#include "server/history/judgement.h"
#include "server/history/lanes.h"
#include "server/history/notify.h"
#include "server/history/pin_checks.h"
#include "server/history/readings.h"
#include "server/history/reruns.h"
#include "server/history/suspicions.h"
#include "server/jobs/progress.h"
#include "server/jobs/submission.h"
#include "server/store/failing_items.h"
#include "server/store/regressions.h"
#include "server/store/results.h"
#include "server/store/sweeps.h"
#include "server/store/workers.h"

namespace warpwatch {
namespace {

// After a server's downtime, workers need a moment to come back.
constexpr absl::Duration kWorkerGrace = absl::Seconds(20);
// How long a night waits for a task that no worker can take.
constexpr absl::Duration kStuckTaskGrace = absl::Minutes(5);
// How long after its start a night stops waiting for busy GPUs: for its own jobs, and for its
// reruns.
constexpr absl::Duration kLongestNight = absl::Hours(20);
constexpr absl::Duration kLongestConfirmation = absl::Hours(23);

// An error in the sweep goes into the night's report. Any other is returned, so the step is
// retried.
absl::Status NoteOrFail(const absl::Status& status, v1::Night& night) {
  if (!absl::IsInvalidArgument(status) && !absl::IsFailedPrecondition(status)) return status;
  night.add_not_covered(ValidText(Message(status)));
  return absl::OkStatus();
}

// Files outside the snapshot may change unseen, so such a suite is built afresh each night. Whoever
// loads the suite marks it with a salt if its sources include such files.
bool ReadsOutsideItsSnapshot(const v1::JobRequest& request) {
  const auto names_outside_paths = [](const auto& owner) {
    return !OutsidePaths({owner.flags().begin(), owner.flags().end()}).empty();
  };
  return !request.salt().empty() ||
         std::ranges::any_of(request.suite().builds(), names_outside_paths) ||
         std::ranges::any_of(request.flag_sets(), names_outside_paths);
}

absl::Status Plan(Database& database, StoredNight stored) {
  ASSIGN_OR_RETURN(const absl::Time now, database.Now());
  ASSIGN_OR_RETURN(const Fleet everyone, ListWorkers(database));
  const Fleet fleet = Remembered(everyone, now);
  v1::Night& night = stored.night;
  const bool worker_missing = !PlanNight(stored.sweep, fleet).not_covered.empty() &&
                              !std::ranges::all_of(fleet, &v1::Worker::online);
  if (worker_missing && stored.waited.value_or(absl::ZeroDuration()) < kWorkerGrace)
    return SetNightWaiting(database, night.night(), /*waiting=*/true);
  const absl::Status fetched =
      stored.sweep.has_git() ? FetchSuite(database, stored.sweep) : absl::OkStatus();
  RETURN_IF_ERROR(NoteOrFail(fetched, night));
  night.set_suite(stored.sweep.request().suite().name());
  if (ReadsOutsideItsSnapshot(stored.sweep.request()))
    stored.sweep.mutable_request()->set_salt(fmt::format("night {}", night.night()));
  const NightPlan wanted = fetched.ok() ? PlanNight(stored.sweep, fleet) : NightPlan();
  night.mutable_not_covered()->Add(wanted.not_covered.begin(), wanted.not_covered.end());
  std::vector<v1::JobPlan> plans;
  for (const v1::JobRequest& request : wanted.requests) {
    const auto plan = PrepareJob(database, request);
    RETURN_IF_ERROR(NoteOrFail(plan.status(), night));
    if (plan.ok()) plans.push_back(*plan);
  }
  return TransitionNight(database, night, [&](Transaction& transaction, v1::Night& moved) {
    for (const v1::JobPlan& plan : plans) moved.add_jobs(InsertJob(transaction, plan));
    moved.set_state(v1::NIGHT_STATE_RUNNING);
    return absl::OkStatus();
  });
}

// Tasks that no worker can take are given up after a while.
absl::StatusOr<bool> HaveEnded(Database& database, const StoredNight& stored,
                               const std::vector<std::int64_t>& jobs) {
  ASSIGN_OR_RETURN(const Fleet fleet, ListWorkers(database));
  ASSIGN_OR_RETURN(const absl::Time now, database.Now());
  const bool give_up = stored.waited >= kStuckTaskGrace;
  const bool overdue =
      now - ToTime(stored.night.start_time()) >
      (stored.night.state() == v1::NIGHT_STATE_RUNNING ? kLongestNight : kLongestConfirmation);
  bool ended = true;
  bool held = false;
  for (const std::int64_t number : jobs) {
    ASSIGN_OR_RETURN(const StoredJob job, LoadJob(database, number, /*with_results=*/false));
    if (HasEnded(job.summary)) continue;
    ended = false;
    const v1::GetJobResponse progress = DescribeProgress(job, fleet);
    std::vector<std::int64_t> stuck;
    for (const v1::TaskStatus& task : progress.tasks()) {
      if (task.stuck() || (overdue && task.state() == v1::TASK_STATE_QUEUED))
        stuck.push_back(task.task());
    }
    held |= !stuck.empty();
    if (!give_up || stuck.empty()) continue;
    RETURN_IF_ERROR(CancelQueuedBackgroundTasks(database, stuck));
    // Tasks that are still there are shared with another job, so this job lets go of them instead.
    if (stored.waited >= 2 * kStuckTaskGrace) RETURN_IF_ERROR(CancelJob(database, number));
  }
  RETURN_IF_ERROR(SetNightWaiting(database, stored.night.night(), held));
  return ended;
}

absl::Status Record(Database& database, const StoredNight& stored) {
  const std::vector<std::int64_t> jobs(stored.night.jobs().begin(), stored.night.jobs().end());
  ASSIGN_OR_RETURN(const bool ended, HaveEnded(database, stored, jobs));
  if (!ended) return absl::OkStatus();
  v1::Night night = stored.night;
  std::vector<v1::Reading> readings;
  std::vector<v1::JobPlan> pin_checks;
  for (const std::int64_t number : jobs) {
    ASSIGN_OR_RETURN(const StoredJob job, LoadJob(database, number, /*with_results=*/true));
    std::ranges::move(ReadingsOf(job, night), std::back_inserter(readings));
    const std::optional<v1::JobRequest> check = PinCheckOf(job);
    if (!check) continue;
    const auto plan = PrepareJob(database, *check);
    RETURN_IF_ERROR(NoteOrFail(plan.status(), night));
    if (plan.ok()) pin_checks.push_back(*plan);
  }
  return TransitionNight(database, night, [&](Transaction& transaction, v1::Night& moved) {
    LockSuite(transaction, night.suite());
    MoveFutureNightsBefore(transaction, night);
    for (const v1::Reading& reading : readings) InsertReading(transaction, reading);
    for (const v1::JobPlan& plan : pin_checks) moved.add_pin_jobs(InsertJob(transaction, plan));
    moved.set_state(v1::NIGHT_STATE_RECORDED);
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<v1::JobPlan>> PlanRerun(Database& database, const v1::Rerun& rerun,
                                                   const Fleet& fleet) {
  ASSIGN_OR_RETURN(const StoredJob good,
                   LoadJob(database, rerun.good().job(), /*with_results=*/false));
  ASSIGN_OR_RETURN(const StoredJob bad,
                   LoadJob(database, rerun.bad().job(), /*with_results=*/false));
  std::vector<v1::JobPlan> plans;
  for (const v1::JobRequest& request : RerunRequests(rerun, good.plan, bad.plan, fleet)) {
    const auto plan = PrepareJob(database, request);
    if (absl::IsUnavailable(plan.status())) return plan.status();
    if (!plan.ok()) break;  // Its snapshot has expired; it stays unconfirmed.
    plans.push_back(*plan);
  }
  return plans;
}

// A regression that comes with a new name cannot be found, so the night must not look clean.
void NoteMissingBaselines(const std::vector<v1::Entry>& entries, v1::Night& night) {
  std::map<std::string, std::set<std::string>> benchmarks_by_lane;
  for (const v1::Entry& entry : entries) {
    const v1::Track& track = entry.track();
    const std::string lane =
        track.gpu().empty() ? track.lane() : track.lane() + " on " + track.gpu();
    benchmarks_by_lane[lane].insert(track.benchmark());
  }
  for (const auto& [lane, benchmarks] : benchmarks_by_lane) {
    night.add_not_covered(
        fmt::format("{} with {}: there is no earlier result to compare with; a new or renamed "
                    "benchmark starts a new history",
                    fmt::join(benchmarks, ", "), lane));
  }
}

absl::Status StartReruns(Database& database, const StoredNight& stored,
                         const std::string& web_url) {
  ASSIGN_OR_RETURN(const Suspicions found,
                   FindSuspicions(database, stored.night, stored.sweep.base()));
  ASSIGN_OR_RETURN(const Fleet fleet, ListWorkers(database));
  std::vector<std::vector<v1::JobPlan>> plans;
  for (const v1::Rerun& rerun : found.reruns) {
    ASSIGN_OR_RETURN(plans.emplace_back(), PlanRerun(database, rerun, fleet));
  }
  return TransitionNight(database, stored.night, [&](Transaction& transaction, v1::Night& moved) {
    LockSuite(transaction, moved.suite());
    RETURN_IF_ERROR(FollowEvidence(transaction, found, web_url, moved));
    for (std::size_t i = 0; i < plans.size(); ++i) {
      v1::Rerun& rerun = *moved.add_reruns() = found.reruns[i];
      if (!plans[i].empty()) rerun.set_job(InsertJob(transaction, plans[i][0]));
      if (plans[i].size() > 1) rerun.set_other_job(InsertJob(transaction, plans[i][1]));
    }
    NoteMissingBaselines(found.without_baseline, moved);
    moved.set_state(v1::NIGHT_STATE_CONFIRMING);
    return absl::OkStatus();
  });
}

absl::Status Conclude(Database& database, StoredNight stored, const std::string& web_url) {
  std::vector<std::int64_t> jobs(stored.night.pin_jobs().begin(), stored.night.pin_jobs().end());
  for (const v1::Rerun& rerun : stored.night.reruns())
    jobs.insert(jobs.end(), {rerun.job(), rerun.other_job()});
  std::erase(jobs, 0);
  ASSIGN_OR_RETURN(const bool ended, HaveEnded(database, stored, jobs));
  if (!ended) return absl::OkStatus();
  for (const std::int64_t number : stored.night.pin_jobs()) {
    ASSIGN_OR_RETURN(const StoredJob check, LoadJob(database, number, /*with_results=*/true));
    for (const std::string& pin : StalePinsIn(check)) stored.night.add_stale_pins(pin);
  }
  return EndNight(database, stored, web_url);
}

absl::Status StepNight(Database& database, std::int64_t number, const std::string& web_url) {
  ASSIGN_OR_RETURN(const StoredNight stored, LoadNight(database, number));
  switch (stored.night.state()) {
    case v1::NIGHT_STATE_PLANNING:
      return Plan(database, stored);
    case v1::NIGHT_STATE_RUNNING:
      return Record(database, stored);
    case v1::NIGHT_STATE_RECORDED:
      return StartReruns(database, stored, web_url);
    case v1::NIGHT_STATE_CONFIRMING:
      return Conclude(database, stored, web_url);
    default:
      return absl::OkStatus();
  }
}

absl::Status StepNights(Database& database, const std::vector<v1::NightState>& states,
                        const std::string& web_url) {
  ASSIGN_OR_RETURN(const auto nights, UnendedNights(database, states));
  absl::Status status;
  for (const std::int64_t number : nights) {
    const auto step = [&] { return StepNight(database, number, web_url); };
    const auto set_aside = [&](Transaction& transaction, const std::string& error) {
      if (const std::optional<v1::Night> night = SetNightAside(transaction, number, error))
        NotifyOfNight(transaction, *night, web_url);
    };
    status.Update(TryStep(database, {ItemKind::kNight, number, step, set_aside}));
  }
  return status;
}

}  // namespace

absl::StatusOr<absl::Time> NextTimeOf(const v1::Sweep& sweep, absl::Time now) {
  ASSIGN_OR_RETURN(const Schedule schedule, Schedule::Parse(sweep.schedule(), sweep.time_zone()));
  return schedule.After(now);
}

absl::Status PlanNights(Database& database, const std::string& web_url) {
  return StepNights(database, {v1::NIGHT_STATE_PLANNING}, web_url);
}

absl::Status AdvanceNights(Database& database, const std::string& web_url) {
  absl::Status status = BeginDueNights(database, NextTimeOf);
  status.Update(StepNights(
      database, {v1::NIGHT_STATE_RUNNING, v1::NIGHT_STATE_RECORDED, v1::NIGHT_STATE_CONFIRMING},
      web_url));
  return status;
}

}  // namespace warpwatch
