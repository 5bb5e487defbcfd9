// Has one launch of one kernel saved, for a minimal bundle.
#pragma once

#include <deque>

#include "server/explain/lab.h"

namespace warpwatch {

// The key of an explanation in Case.summaries.
std::string SummaryKey(const v1::Explanation& explanation);

// Sets `capture` or `capture_error` for the kernel that the case selects, once the results are in.
// The report must have an explanation for each subject.
void CaptureOneKernel(std::deque<Lab>& labs, v1::GetInvestigationResponse& report);

}  // namespace warpwatch
