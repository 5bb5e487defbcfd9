// The metrics that describe the farm's current state, for monitoring.
#pragma once

#include "server/store/database.h"

namespace warpwatch {

struct Gauge {
  std::string name;
  // Both are empty for a gauge without a label.
  std::string label;
  std::string label_value;
  double value = 0;
};

// Returns the gauges sorted by name.
absl::StatusOr<std::vector<Gauge>> ReadGauges(Database& database);

}  // namespace warpwatch
