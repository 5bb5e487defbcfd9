// Tells whether the settings that a patch has pinned still help.
#pragma once

#include "lib/compare/compare.h"

namespace warpwatch {

// If the candidate is the base without its pins, adds a finding to each pinned kernel that is as
// fast or faster without.
void AddPinFindings(const Evidence& base, const Evidence& candidate, v1::Comparison& comparison);

}  // namespace warpwatch
