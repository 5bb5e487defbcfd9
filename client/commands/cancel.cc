#include "client/commands/command.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {
namespace {

class Cancel {
 public:
  void Declare(Options& options) {
    job_.Declare(options);
    options.SetExamples("  warpwatch cancel 12");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    ASSIGN_OR_RETURN(const std::int64_t job, job_.Number(invocation));
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    v1::CancelJobRequest request;
    request.set_job(job);
    ASSIGN_OR_RETURN(const auto response, farm.Call(request));
    const char* outcome = "had already finished";
    if (response.state() == v1::JOB_STATE_CANCELLED) {
      outcome = "is cancelled";
    } else if (response.investigation_cancelled()) {
      outcome = "had already finished, and its investigation is cancelled";
    }
    invocation.Print(response, fmt::format("Job {0} {1}; `warpwatch show {0}` shows its results.\n",
                                           job, outcome));
    return 0;
  }

 private:
  JobArgument job_;
};

}  // namespace

CliCommand CancelCommand(Options& parent) {
  return MakeCommand<Cancel>(parent.AddCommand("cancel", "Stop a job, keeping its results so far"));
}

}  // namespace warpwatch
