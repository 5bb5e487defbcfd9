#include "client/job/trial.h"

#include <set>

#include "client/job/follow.h"
#include "client/local/local_farm.h"
#include "lib/files/locations.h"

namespace warpwatch {

absl::StatusOr<v1::SubmitJobResponse> SendJob(const Connection& farm, const v1::JobRequest& job,
                                              const Invocation& invocation) {
  v1::SubmitJobRequest request;
  *request.mutable_request() = job;
  auto response = farm.Call(request);
  if (!invocation.local() || !absl::IsInvalidArgument(response.status())) return response;
  // A toolkit may have been installed by other means since the worker last looked.
  RETURN_IF_ERROR(LocalFarm(Home()).Rescan());
  return farm.Call(request);
}

absl::StatusOr<v1::GetReportResponse> RunTrial(const Connection& farm, const v1::JobRequest& job,
                                               const Invocation& invocation) {
  ASSIGN_OR_RETURN(const v1::SubmitJobResponse submitted, SendJob(farm, job, invocation));
  RETURN_IF_ERROR(
      FollowJob(farm, submitted.job(), invocation.KeepAlive(), /*cancel_if_stalled=*/true));
  v1::GetReportRequest request;
  request.set_job(submitted.job());
  return farm.Call(request);
}

absl::StatusOr<Strings> FindOwnArchs(const Connection& farm, const v1::JobRequest& job,
                                     const Invocation& invocation) {
  v1::JobRequest trial = job;
  trial.set_no_run(true);
  trial.clear_archs();
  for (auto* values : {trial.mutable_toolkits(), trial.mutable_host_compilers()}) {
    if (values->size() > 1) values->DeleteSubrange(1, values->size() - 1);
  }
  ASSIGN_OR_RETURN(const v1::GetReportResponse report, RunTrial(farm, trial, invocation));
  std::set<std::string> archs;
  for (const v1::Comparison& comparison : report.comparisons()) {
    const v1::Side& base = comparison.base();
    if (base.state() != v1::SIDE_STATE_COMPILED) {
      return BadInput(
          "--arch own needs a base that builds, and {} does not: {}; see `warpwatch show {}`",
          comparison.benchmark(), base.reason(), report.job());
    }
    for (const v1::Side* side : {&base, &comparison.candidate()}) {
      for (const v1::CompilerCall& call : side->calls())
        archs.insert(call.own_archs().begin(), call.own_archs().end());
    }
  }
  return Strings(archs.begin(), archs.end());
}

}  // namespace warpwatch
