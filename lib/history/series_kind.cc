#include "lib/history/series_kind.h"

#include <algorithm>

namespace warpwatch {
namespace {

struct SeriesMethod {
  SeriesKind kind;
  std::string_view method;
};

constexpr SeriesMethod kMethods[] = {
    {SeriesKind::kKernel, "kernel"},
    {SeriesKind::kTotal, "total"},
    {SeriesKind::kMetric, "metric"},
};

}  // namespace

std::string MethodOf(SeriesKind kind) {
  return std::string(std::ranges::find(kMethods, kind, &SeriesMethod::kind)->method);
}

SeriesKind KindOfMethod(std::string_view method) {
  const auto* row = std::ranges::find(kMethods, method, &SeriesMethod::method);
  return row == std::end(kMethods) ? SeriesKind::kMetric : row->kind;
}

}  // namespace warpwatch
