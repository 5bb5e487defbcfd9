// Tries the proposed workarounds, ranks them, and confirms the best with fresh samples.
#pragma once

#include "server/explain/cause.h"

namespace warpwatch {

// A workaround that recovers this share of a regression is said to restore the kernel.
inline constexpr double kRestoringShare = 0.8;

// Adds the workarounds to the explanation. False while it waits for results.
bool FindWorkarounds(Symptom& symptom, const Cause& cause, v1::Explanation& explanation);

}  // namespace warpwatch
