// What a series of the history measures.
#pragma once

#include <string>
#include <string_view>

namespace warpwatch {

enum class SeriesKind {
  kKernel,
  // The GPU time of all of a benchmark's kernels. A benchmark's failures belong to this series too.
  kTotal,
  // A figure that a program printed, or a time that another tool measured.
  kMetric,
};

// The name of a benchmark's total series. It is stored.
inline constexpr char kTotalName[] = "total GPU time";

// The value of TimeSeries.method, which is stored.
std::string MethodOf(SeriesKind kind);

// Another tool's method, such as "NVBench GPU time", counts as a metric.
SeriesKind KindOfMethod(std::string_view method);

}  // namespace warpwatch
