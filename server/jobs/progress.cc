#include "server/jobs/progress.h"
#include <map>
#include "lib/report/states.h"
#include "lib/suite/no_build.h"

namespace warpwatch {
namespace {

// Sets the detail of a queued task. `why_stuck` is empty if some worker can take the task, and
// `otherwise` then says what it waits for. A detail that it has already is its last attempt's
// error.
void ExplainWait(const std::string& why_stuck, const std::string& otherwise,
                 v1::TaskStatus& status) {
  if (status.state() != v1::TASK_STATE_QUEUED) return;
  status.set_stuck(!why_stuck.empty());
  if (status.stuck()) {
    status.set_detail(why_stuck);
  } else if (status.detail().empty()) {
    status.set_detail(otherwise);
  } else {
    status.set_detail("to be tried again, after: " + status.detail());
  }
}

}  // namespace

v1::GetJobResponse DescribeProgress(const StoredJob& job, const Fleet& fleet) {
  v1::GetJobResponse progress;
  *progress.mutable_summary() = job.summary;
  if (job.archived) return progress;
  std::map<Strings, std::string> reasons;
  const auto why_stuck = [&](const v1::TaskStatus& status, bool is_run,
                             const Strings& needs) -> std::string {
    if (status.state() != v1::TASK_STATE_QUEUED) return "";
    if (!reasons.contains(needs)) reasons[needs] = WhyStuck(fleet, is_run, needs);
    return reasons[needs];
  };
  std::string gpu_wait = "waiting for a free GPU";
  for (const v1::Worker& worker : fleet) {
    for (const v1::IdleGpu& idle : worker.standing().idle_gpus()) {
      if (worker.online() && !idle.out_of_service())
        gpu_wait =
            fmt::format("waiting for a free GPU; one of {} is {}", worker.name(), idle.reason());
    }
  }
  std::map<std::int64_t, v1::TaskStatus> statuses;
  for (const v1::PlannedBuild& build : job.plan.builds()) {
    if (build.task() == 0 || statuses.contains(build.task())) continue;
    v1::TaskStatus& status = statuses[build.task()];
    status = job.tasks.at(build.task()).status;
    const v1::Build& built = build.spec().build();
    status.set_is_no_build(IsNoBuild(built) && !build.spec().has_reassembly());
    status.set_title(fmt::format(
        "{} with {} for {}", IsNoBuild(built) ? "run-time code" : built.name(),
        job.plan.variants(static_cast<int>(build.variant())).label(), build.spec().arch()));
    ExplainWait(why_stuck(status, /*is_run=*/false, {build.needs().begin(), build.needs().end()}),
                "waiting for a free worker", status);
  }
  for (const v1::PlannedComparison& comparison : job.plan.comparisons()) {
    for (const v1::PlannedRun& run : comparison.runs()) {
      v1::TaskStatus& status = statuses[run.task()];
      status = job.tasks.at(run.task()).status;
      status.set_title(fmt::format("{} for {} on {}", comparison.benchmark(), comparison.arch(),
                                   comparison.gpu()));
      Strings needs(run.needs().begin(), run.needs().end());
      bool built = true;
      for (const v1::RunVariant& variant : run.spec().variants()) {
        const StoredTask& build = job.tasks.at(variant.build_task());
        built &= HasEnded(build.status);
        for (const std::string& need : build.program_needs) {
          if (!Satisfies(needs, {need})) needs.push_back(need);
        }
      }
      ExplainWait(why_stuck(status, /*is_run=*/true, needs),
                  built ? gpu_wait : "waiting for its builds", status);
    }
  }
  for (auto& entry : statuses) *progress.add_tasks() = std::move(entry.second);
  return progress;
}

}  // namespace warpwatch
