// A section of a terminal report whose length does not grow with the number of kernels.
#pragma once

#include "lib/report/kernel_groups.h"
#include "lib/text/text.h"

namespace warpwatch {

// Returns its paragraphs. The instances of a template share a row, other kernels at risk are
// counted by cause, and the rest by verdict. The comparisons have the same variants and GPU model.
Strings CondensedSection(const ComparisonSet& section, bool coloured);

}  // namespace warpwatch
