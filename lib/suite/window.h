// The part of a program that a quick run measures, as an option or a manifest writes it.
#pragma once

#include "lib/status/status.h"
#include "warpwatch/v1/suite.pb.h"

namespace warpwatch {

// Takes "nvtx:NAME", "profiler", a number of launches, "FIRST-LAST" or "FIRST-". An error has no
// subject ("must be …"): the caller puts the option's or key's name in front.
absl::StatusOr<v1::Quick> ParseWindow(std::string_view text);

}  // namespace warpwatch
