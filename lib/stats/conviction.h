// The further evidence that a change needs where no rerun can confirm it, as in imported results.
#pragma once

#include "lib/stats/change_points.h"

namespace warpwatch {

// A change that is not convincing yet may become so with more observations. `possible_resolution`
// is what one unit in the values' last digit would add, whether or not they were rounded.
bool IsConvincing(const AdverseChange& change, std::span<const Observation> series,
                  double possible_resolution);

}  // namespace warpwatch
