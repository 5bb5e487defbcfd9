// Failures that a suite lists as known, such as those of the corpus's canaries.
#pragma once

#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

// Adds a known_fault finding if the run of every side failed, and printed a line that matches
// Check.known_fault. A fault that only the candidate has is a regression like any other.
void NoteSharedKnownFault(const v1::Check& check, v1::Comparison& comparison);

}  // namespace warpwatch
