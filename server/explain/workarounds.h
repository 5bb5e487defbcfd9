// Tries the proposed workarounds, ranks them, and confirms the best with fresh samples.
#pragma once

#include "server/explain/cause.h"
#include "server/explain/code.h"

namespace warpwatch {

// A workaround that recovers this share of a regression is said to restore the kernel.
inline constexpr double kRestoringShare = 0.8;
// One that recovers less than this is no help.
inline constexpr double kHelpingShare = 0.4;

// Adds the workarounds to the explanation. False while it waits for results.
bool FindWorkarounds(Symptom& symptom, const Cause& cause, const ListedCode& code,
                     v1::Explanation& explanation);

}  // namespace warpwatch
