// Follows a kernel through the history when its signature or its arch's suffix changes. The history
// stores results under the names that they had, and they are joined only when they are read.
#pragma once

#include "lib/compare/signatures.h"
#include "lib/history/result_table.h"

namespace warpwatch {

// The kernels whose signatures changed between two tables that have one entry each.
Renames RenamedKernels(const ResultTable& base, const ResultTable& candidate);

// Joins the columns that follow one kernel or metric: those of the same name, which come from
// tracks for different archs, and those whose signatures match from one entry to the next. Kernels
// that both have a result in some entry are never joined.
void JoinContinuedSeries(ResultTable& table);

}  // namespace warpwatch
