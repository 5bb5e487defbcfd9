#include <unistd.h>

#include <fmt/ranges.h>
#include "client/commands/command.h"
#include "client/job/view.h"
#include "lib/report/table.h"

namespace warpwatch {
namespace {

class Jobs {
 public:
  void Declare(Options& options) {
    options.Add("--limit", "N", limit_, "The maximum number of jobs to list (default 20)");
    options.Add("--before", "JOB", before_, "Only jobs older than this job");
    options.Add("--all", all_, "Include the jobs that confirm or explain regressions");
    options.SetExamples("  warpwatch jobs\n  warpwatch jobs --limit 100 --format json");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    if (limit_ < 1 || limit_ > 10'000) return BadInput("--limit must be from 1 to 10000");
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    v1::ListJobsRequest request;
    request.set_limit(limit_);
    request.set_before(before_);
    request.set_all(all_);
    ASSIGN_OR_RETURN(const auto response, farm.Call(request));
    Table table({">JOB", "STATE", ">TASKS", "SUBMITTED", "USER", "SUITE", "VARIANTS"});
    for (const v1::JobSummary& job : response.jobs()) {
      table.Add({std::to_string(job.job()), StateWords(job.state()),
                 fmt::format("{}/{}", job.ended_tasks(), job.tasks()), LocalTime(job.submit_time()),
                 job.user(), job.suite(), fmt::to_string(fmt::join(job.variants(), ", "))},
                Split(job.purpose(), "\n"));
    }
    invocation.Print(response, response.jobs().empty()
                                   ? "No jobs; `warpwatch submit` creates one.\n"
                                   : table.Render(WantsColour(STDOUT_FILENO)));
    return 0;
  }

 private:
  std::int64_t limit_ = 20;
  std::int64_t before_ = 0;
  bool all_ = false;
};

}  // namespace

CliCommand JobsCommand(Options& parent) {
  return MakeCommand<Jobs>(parent.AddCommand("jobs", "List jobs, newest first"));
}

}  // namespace warpwatch
