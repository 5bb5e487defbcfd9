// Judges a screening: a run that replays many builds of a few kernels, and runs none of them whole.
// Its ratios choose what to try next. They are no verdicts, since nothing bounds their error rate.
#pragma once

#include "lib/compare/compare.h"

namespace warpwatch {

// A compile-only comparison, in which the kernels that were replayed also have a ratio and an
// output. A build that failed in its replay is broken.
v1::Comparison CompareWithoutWholeRuns(const Evidence& base, const Evidence& candidate,
                                       const v1::RunSpec& spec);

// The variants that are worth another round, by kernel, as an index into RunResult.kernel_names.
std::map<std::uint32_t, std::set<std::uint32_t>> BuildsToScreenAgain(const v1::RunSpec& spec,
                                                                     const v1::RunResult& run);

}  // namespace warpwatch
