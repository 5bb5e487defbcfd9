// Divides a regression between two toolkits among the front end, ptxas and the libraries, by trying
// toolchains that mix the two.
#pragma once

#include <map>

#include "server/explain/cause.h"

namespace warpwatch {

using StageShares = std::map<v1::Stage, double>;

// The shares add up to 1, unless a mixed toolchain that is needed cannot be built. Each toolchain
// tried is added to the explanation. No value while it waits for results.
std::optional<StageShares> SplitToolkitShare(Symptom& symptom, const Cause& cause,
                                             v1::Explanation& explanation);

}  // namespace warpwatch
