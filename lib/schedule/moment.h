#pragma once

#include "lib/status/status.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {

// Parses a point in a suite's history: a lane ("12.6"), a time ("2026-03-01", "30d" or "now"), or
// both ("newest@2026-03-01").
absl::StatusOr<v1::Moment> ParseMoment(const std::string& text);

}  // namespace warpwatch
