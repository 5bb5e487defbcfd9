// Converts one side's results to the figures that the history stores.
#pragma once

#include "lib/compare/compare.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {

// Adds a row for each kernel and metric of a side that was compiled or timed. If the side was
// timed, kernels that it never launched are left out, and a row for the total is added.
void AddFigures(const Evidence& side, const v1::RunSpec& spec, v1::Reading& reading);

}  // namespace warpwatch
