// An explanation in a few sentences.
#pragma once

#include "server/explain/cause.h"

namespace warpwatch {

// The searches for the cause and for workarounds must have ended, if the symptom called for them.
std::string Summarise(const Symptom& symptom, const Cause& cause,
                      const v1::Explanation& explanation);

}  // namespace warpwatch
