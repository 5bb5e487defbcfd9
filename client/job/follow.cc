#include "client/job/follow.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <optional>
#include <set>
#include "client/console/console.h"
#include "client/job/view.h"
#include "lib/report/states.h"

namespace warpwatch {
namespace {

constexpr absl::Duration kPollInterval = absl::Milliseconds(100);
constexpr absl::Duration kMaxOutage = absl::Minutes(2);
// A stall is tolerated for this long, so that a worker that has just registered is noticed.
constexpr absl::Duration kMaxStall = absl::Seconds(2);

std::string LiveLine(const v1::GetJobResponse& job) {
  constexpr std::uint32_t kCells = 20;
  const v1::JobSummary& summary = job.summary();
  std::string bar;
  for (std::uint32_t cell = 0; cell < kCells; ++cell) {
    const bool filled = (cell + 1) * summary.tasks() <= summary.ended_tasks() * kCells;
    bar += filled ? "█" : "░";
  }
  std::string activity;
  for (const v1::TaskStatus& task : job.tasks()) {
    if (task.state() == v1::TASK_STATE_RUNNING || (activity.empty() && !HasEnded(task))) {
      activity =
          fmt::format("{}: {}", task.title(), task.detail().empty() ? "starting" : task.detail());
    }
  }
  return fmt::format("{} {}/{}  {}", bar, summary.ended_tasks(), summary.tasks(), activity);
}

}  // namespace

bool IsStalled(const v1::GetJobResponse& job) {
  const bool build_stuck = std::ranges::any_of(job.tasks(), [](const v1::TaskStatus& task) {
    return task.stuck() && task.kind() == kBuildTask;
  });
  return !HasEnded(job.summary()) && std::ranges::all_of(job.tasks(), [&](const auto& task) {
    const bool may_await_build = task.kind() == kRunTask && task.state() == v1::TASK_STATE_QUEUED;
    return HasEnded(task) || task.stuck() || (build_stuck && may_await_build);
  });
}

void ProgressPrinter::ReportTask(const v1::TaskStatus& task, int task_count) {
  if (task.stuck() && reported_reasons_.insert(task.detail()).second) {
    Tell("Cannot {} {}: {}.", task.kind(), task.title(), task.detail());
    return;
  }
  if (!report_ended_tasks_ || !HasEnded(task)) return;
  const bool just_ended = ended_tasks_.insert(task.task()).second;
  if (!just_ended || task.state() == v1::TASK_STATE_CANCELLED) return;
  // On a terminal, the progress bar already accounts for tasks that went well.
  const bool went_well =
      task.state() == v1::TASK_STATE_SUCCEEDED || task.state() == v1::TASK_STATE_SKIPPED;
  if (went_well && (HasLiveLine() || task.is_no_build())) return;
  Tell("[{}/{}] {} {}: {}", ended_tasks_.size(), task_count, task.kind(), task.title(),
       StateWords(task));
}

absl::Status ProgressPrinter::Update(const v1::GetJobResponse& job) {
  for (const v1::TaskStatus& task : job.tasks()) ReportTask(task, job.tasks_size());
  SetLiveLine(HasEnded(job.summary()) ? "" : LiveLine(job));
  if (!IsStalled(job)) last_progress_ = absl::Now();
  if (!cancel_if_stalled_ || absl::Now() - last_progress_ < kMaxStall) return absl::OkStatus();
  Tell("Cancelling the rest of job {}, which this farm cannot run.{}", job.summary().job(),
       report_ended_tasks_ ? " With --detach a job waits instead." : "");
  v1::CancelJobRequest request;
  request.set_job(job.summary().job());
  return farm_.Call(request).status();
}

absl::Status Poll(const std::function<absl::Status()>& keep_alive, const std::string& resume_hint,
                  const std::function<absl::StatusOr<bool>()>& is_done) {
  std::optional<absl::Time> last_answer;
  for (bool unavailable = false;; absl::SleepFor(kPollInterval)) {
    if (const absl::Status alive = keep_alive(); !alive.ok())
      return Failure("{}. {}", Message(alive), resume_hint);
    const absl::StatusOr<bool> done = is_done();
    if (done.value_or(false)) return absl::OkStatus();
    if (done.ok()) {
      last_answer = absl::Now();
    } else if (!absl::IsUnavailable(done.status()) || !last_answer) {
      return done.status();
    } else if (absl::Now() - *last_answer > kMaxOutage) {
      return Failure("{}. {}", Message(done.status()), resume_hint);
    } else if (!unavailable) {
      Tell("Waiting, since {}.", Message(done.status()));
    }
    unavailable = !done.ok();
  }
}

absl::Status PollJob(const Connection& farm, std::int64_t job,
                     const std::function<absl::Status()>& keep_alive,
                     const std::function<absl::Status(const v1::GetJobResponse&)>& visit) {
  const std::string resume_command =
      fmt::format("`warpwatch show {} --wait` resumes waiting for it", job);
  SayOnInterrupt(
      fmt::format("Job {0} goes on. {1}; `warpwatch cancel {0}` stops it.", job, resume_command));
  v1::GetJobRequest request;
  request.set_job(job);
  return Poll(keep_alive, fmt::format("Job {} is kept, and {}", job, resume_command),
              [&]() -> absl::StatusOr<bool> {
                ASSIGN_OR_RETURN(const auto progress, farm.Call(request));
                RETURN_IF_ERROR(visit(progress));
                return HasEnded(progress.summary());
              });
}

absl::Status FollowJob(const Connection& farm, std::int64_t job,
                       const std::function<absl::Status()>& keep_alive, bool cancel_if_stalled) {
  ProgressPrinter printer(farm, cancel_if_stalled, /*report_ended_tasks=*/true);
  return PollJob(farm, job, keep_alive,
                 [&](const v1::GetJobResponse& progress) { return printer.Update(progress); });
}

}  // namespace warpwatch
