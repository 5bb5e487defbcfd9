// Has Nsight Compute measure the slower kernels, to say what accounts for their time.
#pragma once

#include <deque>

#include "server/explain/code.h"

namespace warpwatch {

// Gives each slower kernel's explanation a breakdown, and adds its sentence to the summary. `code`
// has an element for each lab. False while it waits for results.
bool AddBreakdowns(std::deque<Lab>& labs, const std::vector<ListedCode>& code,
                   v1::GetInvestigationResponse& report);

}  // namespace warpwatch
