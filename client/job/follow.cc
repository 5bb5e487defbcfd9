#include "client/job/follow.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <optional>
#include <set>
#include "client/console/console.h"
#include "client/job/view.h"

namespace warpwatch {
namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(100);
constexpr absl::Duration kLongestOutage = absl::Minutes(2);
// Long enough for a worker that has just registered to be seen.
constexpr absl::Duration kLongestStall = absl::Seconds(2);

std::string LiveLine(const v1::GetJobResponse& job) {
  constexpr std::uint32_t kCells = 20;
  const v1::JobSummary& summary = job.summary();
  std::string bar;
  for (std::uint32_t cell = 0; cell < kCells; ++cell) {
    bar += (cell + 1) * summary.tasks() <= summary.ended_tasks() * kCells ? "█" : "░";
  }
  std::string doing;
  for (const v1::TaskStatus& task : job.tasks()) {
    if (task.state() == v1::TASK_STATE_RUNNING || (doing.empty() && !HasEnded(task))) {
      doing =
          fmt::format("{}: {}", task.title(), task.detail().empty() ? "starting" : task.detail());
    }
  }
  return fmt::format("{} {}/{}  {}", bar, summary.ended_tasks(), summary.tasks(), doing);
}

}  // namespace

bool IsStalled(const v1::GetJobResponse& job) {
  const bool build_stuck = std::ranges::any_of(job.tasks(), [](const v1::TaskStatus& task) {
    return task.stuck() && task.kind() == "build";
  });
  return !HasEnded(job.summary()) && std::ranges::all_of(job.tasks(), [&](const auto& task) {
    const bool may_await_it = task.kind() == "run" && task.state() == v1::TASK_STATE_QUEUED;
    return HasEnded(task) || task.stuck() || (build_stuck && may_await_it);
  });
}

absl::Status Watcher::See(const v1::GetJobResponse& job) {
  for (const v1::TaskStatus& task : job.tasks()) {
    const bool went_well =
        task.state() == v1::TASK_STATE_SUCCEEDED || task.state() == v1::TASK_STATE_SKIPPED;
    if (task.stuck() && told_.insert(task.detail()).second) {
      Tell("Cannot {} {}: {}.", task.kind(), task.title(), task.detail());
    } else if (tell_endings_ && HasEnded(task) && ended_.insert(task.task()).second &&
               task.state() != v1::TASK_STATE_CANCELLED && !(went_well && HasLiveLine())) {
      Tell("[{}/{}] {} {}: {}", ended_.size(), job.tasks_size(), task.kind(), task.title(),
           StateWords(task));
    }
  }
  SetLiveLine(HasEnded(job.summary()) ? "" : LiveLine(job));
  if (!IsStalled(job)) moving_ = absl::Now();
  if (!cancel_if_stalled_ || absl::Now() - moving_ < kLongestStall) return absl::OkStatus();
  Tell("Cancelling the rest of job {}, which this farm cannot do.{}", job.summary().job(),
       tell_endings_ ? " With --detach a job waits instead." : "");
  v1::CancelJobRequest request;
  request.set_job(job.summary().job());
  return farm_.Call(request).status();
}

absl::Status Poll(const std::function<absl::Status()>& keeper, const std::string& what_is_kept,
                  const std::function<absl::StatusOr<bool>()>& is_done) {
  std::optional<absl::Time> answered;
  for (bool away = false;; absl::SleepFor(kPollInterval)) {
    if (const absl::Status kept = keeper(); !kept.ok())
      return Failure("{}. {}", Message(kept), what_is_kept);
    const absl::StatusOr<bool> done = is_done();
    if (done.value_or(false)) return absl::OkStatus();
    if (done.ok()) {
      answered = absl::Now();
    } else if (!absl::IsUnavailable(done.status()) || !answered) {
      return done.status();
    } else if (absl::Now() - *answered > kLongestOutage) {
      return Failure("{}. {}", Message(done.status()), what_is_kept);
    } else if (!away) {
      Tell("Waiting, since {}.", Message(done.status()));
    }
    away = !done.ok();
  }
}

absl::Status PollJob(const Connection& farm, std::int64_t job,
                     const std::function<absl::Status()>& keeper,
                     const std::function<absl::Status(const v1::GetJobResponse&)>& visit) {
  const std::string way_back = fmt::format("`warpwatch show {} --wait` returns to it", job);
  SayOnInterrupt(
      fmt::format("Job {0} goes on. {1}; `warpwatch cancel {0}` stops it.", job, way_back));
  v1::GetJobRequest request;
  request.set_job(job);
  return Poll(keeper, fmt::format("Job {} is kept, and {}", job, way_back),
              [&]() -> absl::StatusOr<bool> {
                ASSIGN_OR_RETURN(const auto progress, farm.Call(request));
                RETURN_IF_ERROR(visit(progress));
                return HasEnded(progress.summary());
              });
}

absl::Status FollowJob(const Connection& farm, std::int64_t job,
                       const std::function<absl::Status()>& keeper, bool cancel_if_stalled) {
  Watcher watcher(farm, cancel_if_stalled, true);
  return PollJob(farm, job, keeper,
                 [&](const v1::GetJobResponse& progress) { return watcher.See(progress); });
}

}  // namespace warpwatch
