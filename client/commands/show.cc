#include <unistd.h>

#include <fmt/ranges.h>
#include <utility>
#include "client/commands/command.h"
#include "client/job/follow.h"
#include "client/job/outcome.h"
#include "client/job/view.h"
#include "lib/codegen/kernel_name.h"
#include "lib/compare/selection.h"
#include "lib/report/kernel_details.h"
#include "lib/report/table.h"

namespace warpwatch {
namespace {

class Show {
 public:
  void Declare(Options& options) {
    job_.Declare(options);
    options.Add("--kernel", "TEXT", kernel_, "Show details of kernels whose name contains TEXT");
    options.Add("--all", all_, "List every kernel, including unchanged ones");
    options.Add("--samples", samples_, "With --format json, include each process's measurements");
    options.Add("--wait", wait_, "Follow the job until it has ended");
    options.SetExamples(
        "  warpwatch show 12\n"
        "  warpwatch show 12 --kernel 'stencil<int>'\n"
        "  warpwatch show 12 --wait --format json");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    ASSIGN_OR_RETURN(const std::int64_t job, job_.Number(invocation));
    if (samples_ && invocation.format != Format::kJson)
      return BadInput("--samples needs --format json");
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    if (wait_)
      RETURN_IF_ERROR(FollowJob(farm, job, invocation.KeepAlive(), /*cancel_if_stalled=*/false));
    v1::GetReportRequest request;
    request.set_job(job);
    request.set_with_samples(samples_);
    ASSIGN_OR_RETURN(auto report, farm.Call(request));
    const bool coloured = WantsColour(STDOUT_FILENO);
    if (!kernel_.empty()) {
      RETURN_IF_ERROR(KeepKernels(kernel_, fmt::format("job {}", job), report));
      report.clear_candidates();
    }
    const std::string text = kernel_.empty() ? RenderReport(report, {coloured, all_})
                                             : RenderKernelDetails(report.comparisons(), coloured);
    RETURN_IF_ERROR(invocation.PrintReport(report, text, *ParseFailOn({})));
    return 0;
  }

 private:
  JobArgument job_;
  std::string kernel_;
  bool all_ = false;
  bool samples_ = false;
  bool wait_ = false;
};

}  // namespace

CliCommand ShowCommand(Options& parent) {
  return MakeCommand<Show>(parent.AddCommand("show", "Print a job's comparisons, or its progress"),
                           kReportFormats);
}

}  // namespace warpwatch
