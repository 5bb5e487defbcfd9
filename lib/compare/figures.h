// One side's figures, in the form in which the history keeps them.
#pragma once

#include "lib/compare/compare.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {

// Adds a row for each kernel and metric of a side that works. Of one that was timed, only the
// kernels that it launched count.
void AddFigures(const Evidence& side, const v1::RunSpec& spec, v1::Reading& reading);

}  // namespace warpwatch
