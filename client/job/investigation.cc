#include "client/job/investigation.h"

#include "client/console/console.h"
#include "client/job/follow.h"

namespace warpwatch {

absl::StatusOr<v1::GetInvestigationResponse> Investigate(
    const Connection& farm, const v1::StartInvestigationRequest& request, bool with_code,
    const std::function<absl::Status()>& keep_alive, bool cancel_if_stalled) {
  auto started = farm.Call(request);
  if (absl::IsFailedPrecondition(started.status())) {
    // The job is still running.
    RETURN_IF_ERROR(FollowJob(farm, request.job(), keep_alive, /*cancel_if_stalled=*/false));
    started = farm.Call(request);
  }
  RETURN_IF_ERROR(started);
  Tell("Investigation {}{}{}", started->investigation(), started->url().empty() ? "" : ": ",
       started->url());
  v1::GetInvestigationRequest query;
  query.set_investigation(started->investigation());
  // Another `tune` would submit another job.
  const std::string resume_hint =
      request.tune() ? fmt::format("the page of job {} leads to its result", request.job())
                     : "the same command resumes waiting for it";
  SayOnInterrupt(fmt::format("The investigation goes on, and {}; `warpwatch cancel {}` stops it.",
                             resume_hint, request.job()));
  int reported_steps = 0;
  ProgressPrinter printer(farm, cancel_if_stalled, /*report_ended_tasks=*/false);
  RETURN_IF_ERROR(Poll(
      keep_alive, "The investigation is kept, and " + resume_hint, [&]() -> absl::StatusOr<bool> {
        ASSIGN_OR_RETURN(const auto progress, farm.Call(query));
        if (progress.state() != v1::JOB_STATE_RUNNING) return true;
        for (; reported_steps < progress.steps_size(); ++reported_steps)
          Tell("[job {}] {}", progress.steps(reported_steps).job(),
               progress.steps(reported_steps).title());
        const auto step = std::ranges::find(progress.steps(), false, &v1::InvestigationStep::ended);
        if (step == progress.steps().end()) return false;
        v1::GetJobRequest job;
        job.set_job(step->job());
        ASSIGN_OR_RETURN(const auto tasks, farm.Call(job));
        RETURN_IF_ERROR(printer.Update(tasks));
        return false;
      }));
  query.set_with_code(with_code);
  ASSIGN_OR_RETURN(auto report, farm.Call(query));
  if (report.state() == v1::JOB_STATE_CANCELLED) return Failure("the investigation was cancelled");
  return report;
}

absl::Status CheckPatchPath(const std::string& path) {
  if (IsFolder(path)) return BadInput("{} is a folder; name a file, as in -o kernels.patch", path);
  return absl::OkStatus();
}

absl::Status WritePatch(const std::string& path, const std::string& patch) {
  return path.empty() || patch.empty() ? absl::OkStatus() : WriteFile(path, patch);
}

}  // namespace warpwatch
