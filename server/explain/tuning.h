// `warpwatch tune`: joins the fastest settings of a suite's kernels into one patch, and keeps only
// those that whole runs of every benchmark that they touch confirm.
#pragma once

#include <deque>

#include "server/explain/lab.h"

namespace warpwatch {

// The summary stays empty while results are awaited.
void Tune(std::deque<Lab>& labs, v1::Tuning& tuning);

}  // namespace warpwatch
