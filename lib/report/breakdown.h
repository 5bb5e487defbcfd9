// Formats the figures that say what accounts for a slowdown.
#pragma once

#include <string>

#include "warpwatch/v1/profile.pb.h"

namespace warpwatch {

// "288.0 µs", "13.1 M", "6.1%" or "396 MB".
std::string FormatFigure(double value, v1::BreakdownUnit unit);

// The totals, and the few stalls, instructions and lines that grew most. Without figures, it is the
// reason that there are none.
std::string RenderBreakdown(const v1::Breakdown& breakdown, bool coloured);

}  // namespace warpwatch
