#include "client/job/investigation.h"

#include "client/console/console.h"
#include "client/job/follow.h"

namespace warpwatch {

absl::StatusOr<v1::GetInvestigationResponse> Investigate(
    const Connection& farm, const v1::StartInvestigationRequest& request, bool with_code,
    const std::function<absl::Status()>& keeper, bool cancel_if_stalled) {
  auto started = farm.Call(request);
  if (absl::IsFailedPrecondition(started.status())) {
    RETURN_IF_ERROR(FollowJob(farm, request.job(), keeper, false));
    started = farm.Call(request);
  }
  RETURN_IF_ERROR(started);
  v1::GetInvestigationRequest ask;
  ask.set_investigation(started->investigation());
  const std::string way_back = "the same command returns to it";
  SayOnInterrupt(fmt::format("The investigation goes on, and {}; `warpwatch cancel {}` stops it.",
                             way_back, request.job()));
  int told = 0;
  Watcher watcher(farm, cancel_if_stalled, false);
  RETURN_IF_ERROR(
      Poll(keeper, "The investigation is kept, and " + way_back, [&]() -> absl::StatusOr<bool> {
        ASSIGN_OR_RETURN(const auto progress, farm.Call(ask));
        if (progress.state() != v1::JOB_STATE_RUNNING) return true;
        for (; told < progress.steps_size(); ++told)
          Tell("[job {}] {}", progress.steps(told).job(), progress.steps(told).title());
        const auto step = std::ranges::find(progress.steps(), false, &v1::InvestigationStep::ended);
        if (step == progress.steps().end()) return false;
        v1::GetJobRequest job;
        job.set_job(step->job());
        ASSIGN_OR_RETURN(const auto tasks, farm.Call(job));
        RETURN_IF_ERROR(watcher.See(tasks));
        return false;
      }));
  ask.set_with_code(with_code);
  ASSIGN_OR_RETURN(auto report, farm.Call(ask));
  if (report.state() == v1::JOB_STATE_CANCELLED) return Failure("the investigation was cancelled");
  return report;
}

}  // namespace warpwatch
