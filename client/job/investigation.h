// Runs an investigation for the `explain` and `bundle` commands.
#pragma once

#include <functional>

#include "lib/rpc/connection.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

// Waits for the job, starts the investigation, and shows its progress until it has ended. With
// `with_code`, the report includes PTX and SASS. The last two arguments are as for FollowJob.
absl::StatusOr<v1::GetInvestigationResponse> Investigate(
    const Connection& farm, const v1::StartInvestigationRequest& request, bool with_code,
    const std::function<absl::Status()>& keep_alive, bool cancel_if_stalled);

// These take the value of -o, and do nothing if it is empty. A patch that is empty is not written.
absl::Status CheckPatchPath(const std::string& path);
absl::Status WritePatch(const std::string& path, const std::string& patch);

}  // namespace warpwatch
