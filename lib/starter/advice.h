// What to do about a starter's build that failed.
#pragma once

#include <optional>

#include "lib/starter/starter.h"

namespace warpwatch {

// A starter that avoids the failure which `output` shows; no value if none is known.
std::optional<Starter> Repaired(Starter starter, const std::string& output);

// A sentence that says what to add to the manifest or the machine.
std::string AdviceOn(const Project& project, const std::string& output);

}  // namespace warpwatch
