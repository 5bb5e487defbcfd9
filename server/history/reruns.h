// Confirms a suspected change by running the last good and the first bad build side by side on one
// GPU. It uses no database.
#pragma once

#include <optional>

#include "lib/history/blame.h"
#include "lib/variants/differences.h"
#include "server/jobs/matching.h"
#include "server/store/jobs.h"
#include "warpwatch/v1/sweep_service.pb.h"

namespace warpwatch {

// The first job is for the GPU that gave the bad result, if that is online. A second is for another
// GPU of its model, if there is one. `good` and `bad` are the plans of the two entries' jobs.
std::vector<v1::JobRequest> RerunRequests(const v1::Rerun& rerun, const v1::JobPlan& good,
                                          const v1::JobPlan& bad, const Fleet& fleet);

// No value if the rerun shows that there is no such change. A comparison is null if its job was not
// run.
std::optional<Blame> BlameFor(const v1::Suspect& suspect, const v1::Rerun& rerun,
                              const v1::Comparison* same_gpu, const v1::Comparison* other_gpu);

// Whether the comparison shows the suspect's change; no value if it cannot tell.
std::optional<bool> Reproduces(const v1::Comparison& comparison, const v1::Suspect& suspect);

// The differences between the rerun's two entries that the blame falls on.
Differences BlamedChanges(const v1::Rerun& rerun, Blame blame, const v1::Comparison* same_gpu);

}  // namespace warpwatch
