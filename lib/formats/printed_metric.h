// Reads a metric that a benchmark prints itself.
#pragma once

#include <optional>
#include <string>

#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Uses the last line of `output` in which the metric's pattern captures a number.
std::optional<v1::MetricSample> ReadPrintedMetric(const std::string& output,
                                                  const v1::Metric& metric);

}  // namespace warpwatch
