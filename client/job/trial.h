// Jobs that a command runs for its own use, with one variant, to learn about a project.
#pragma once

#include "client/commands/command.h"
#include "warpwatch/v1/job.pb.h"

namespace warpwatch {

// Submits a job whose files the farm has. It looks for new toolkits if the local farm refuses it.
absl::StatusOr<v1::SubmitJobResponse> SendJob(const Connection& farm, const v1::JobRequest& job,
                                              const Invocation& invocation);

// Submits the job, shows its progress, and returns its report.
absl::StatusOr<v1::GetReportResponse> RunTrial(const Connection& farm, const v1::JobRequest& job,
                                               const Invocation& invocation);

// The archs for which the suite's own calls of nvcc ask for machine code. They are learnt by
// building the job's base.
absl::StatusOr<Strings> FindOwnArchs(const Connection& farm, const v1::JobRequest& job,
                                     const Invocation& invocation);

}  // namespace warpwatch
