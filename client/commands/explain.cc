#include <unistd.h>

#include "client/commands/command.h"
#include "client/job/investigation.h"
#include "client/job/outcome.h"
#include "client/local/local_farm.h"
#include "lib/codegen/kernel_name.h"
#include "lib/files/locations.h"
#include "lib/report/explanation.h"
#include "lib/report/table.h"

namespace warpwatch {
namespace {

class Explain {
 public:
  void Declare(Options& options) {
    job_.Declare(options);
    options.Add("--kernel", "TEXT", kernel_,
                "Only the kernels with TEXT in their names (default: all that got worse)");
    options.Add("--no-run", no_run_, "Explain only what the compiler reports, with no GPU");
    options.Add("--budget", "TIME", budget_, "GPU time in all (default 10m)");
    options.Add("--try", "FLAGS", workarounds_, /*separator=*/0,
                "Also try these nvcc flags as a workaround; may be repeated");
    options.Add("-o,--output", "FILE", output_, "Write the worst kernel's patch to this file");
    options.Add("--code", code_, "Print the SASS and PTX diffs");
    options.Add("--all", all_, "Show every kernel, even where many have the same cause");
    options.Add("--again", again_, "Measure afresh, even if the same was asked before");
    options.SetExamples(
        "  warpwatch explain 12\n"
        "  warpwatch explain 12 --kernel y_solve -o y_solve.patch\n"
        "  warpwatch explain 12 --try=-DUNROLL=2 --budget 30m");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    ASSIGN_OR_RETURN(const std::int64_t job, job_.Number(invocation));
    RETURN_IF_ERROR(CheckPatchPath(output_));
    v1::StartInvestigationRequest request;
    request.set_job(job);
    request.set_kernel(ValidText(kernel_));
    request.set_no_run(no_run_);
    request.set_again(again_);
    request.set_compile_only_without_gpu(invocation.local());
    request.set_user(UserName());
    for (const std::string& flags : workarounds_) request.add_cures(ValidText(flags));
    if (!budget_.empty()) {
      ASSIGN_OR_RETURN(const double seconds, ParseSeconds(budget_));
      request.set_budget_seconds(seconds);
    }
    if (invocation.local()) RETURN_IF_ERROR(LocalFarm(Home()).Up(LocalFarm::kRestartOutdated));
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    ASSIGN_OR_RETURN(auto report,
                     Investigate(farm, request, code_, invocation.KeepAlive(), invocation.local()));
    report.clear_case_();
    ASSIGN_OR_RETURN(const std::string handover, HandOverPatch(report));
    invocation.Print(report,
                     RenderInvestigation(report, {WantsColour(STDOUT_FILENO), all_}) + handover);
    // A kernel has no summary if the investigation stopped before explaining it.
    const bool complete = report.error().empty() &&
                          std::ranges::count(report.kernels(), "", &v1::Explanation::summary) == 0;
    return complete ? 0 : kExitFarmFailure;
  }

 private:
  // Writes the first patch if that was asked for, and returns what to say of it.
  absl::StatusOr<std::string> HandOverPatch(const v1::GetInvestigationResponse& report) const {
    for (const v1::Explanation& kernel : report.kernels()) {
      const std::string patch = PatchOf(kernel);
      if (patch.empty()) continue;
      if (output_.empty()) return Wrap("-o FILE writes a kernel's patch, for `git apply`.", 0);
      RETURN_IF_ERROR(WritePatch(output_, patch));
      return Wrap(
          fmt::format("Wrote the patch for {} to {}; `git apply` takes it in the suite's folder.",
                      ShortName(kernel.name()), ValidText(output_)),
          0);
    }
    return output_.empty() ? "" : Wrap("There is no patch, so none was written.", 0);
  }

  JobArgument job_;
  std::string kernel_, budget_, output_;
  Strings workarounds_;
  bool no_run_ = false;
  bool code_ = false;
  bool all_ = false;
  bool again_ = false;
};

}  // namespace

CliCommand ExplainCommand(Options& parent) {
  return MakeCommand<Explain>(parent.AddCommand(
      "explain", "Find the version and stage behind a job's regressions, and a workaround"));
}

}  // namespace warpwatch
