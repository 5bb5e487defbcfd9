#include "lib/report/cells.h"

#include <algorithm>
#include <cmath>

namespace warpwatch {
namespace {

template <class Format>
std::string Both(const Pair& pair, const Format& format) {
  if (!pair.base && !pair.candidate) return "";
  const auto side = [&](const std::optional<double>& own,
                        const std::optional<double>& other) -> std::string {
    if (own) return format(*own);
    return pair.has_two_sides ? "?" : format(other.value_or(0));
  };
  const std::string from = side(pair.base, pair.candidate), to = side(pair.candidate, pair.base);
  return from == to ? from : fmt::format("{} → {}", from, to);
}

}  // namespace

Pair Figure(const v1::KernelComparison& kernel, const std::string& field) {
  const auto* descriptor = v1::Resources::descriptor()->FindFieldByName(field);
  const auto* reflection = v1::Resources::GetReflection();
  const auto read = [&](const v1::Resources& resources) -> std::optional<double> {
    if (!reflection->HasField(resources, descriptor)) return std::nullopt;
    return descriptor->cpp_type() == google::protobuf::FieldDescriptor::CPPTYPE_DOUBLE
               ? reflection->GetDouble(resources, descriptor)
               : reflection->GetUInt32(resources, descriptor);
  };
  return {read(kernel.base()), read(kernel.candidate()),
          kernel.has_base() && kernel.has_candidate()};
}

std::string CountCell(const Pair& pair) {
  return Both(pair, [](double count) { return fmt::format("{:.0f}", count); });
}

std::string PercentCell(const Pair& fractions) {
  return Both(fractions, [](double fraction) { return fmt::format("{:.0f}%", 100 * fraction); });
}

std::string SecondsCell(const Pair& seconds) {
  if (!seconds.base || !seconds.candidate) return Both(seconds, FormatSeconds);
  const Strings from = Split(FormatSeconds(*seconds.base), " ");
  const Strings to = Split(FormatSeconds(*seconds.candidate), " ");
  return fmt::format("{}{} → {} {}", from[0], from[1] == to[1] ? "" : " " + from[1], to[0], to[1]);
}

std::string ChangeCell(double ratio, double low, double high) {
  const double margin = (high - low) / 2;
  const bool known = high > 0 && margin < 10 * ratio;
  if (ratio >= 2) {
    return fmt::format("{:.2f}× ±{}", ratio,
                       known ? fmt::format("{:.2f}", std::max(0.01, margin)) : "?");
  }
  // Adding zero turns −0.0 into 0.0.
  const double percent = std::round(1000 * (ratio - 1)) / 10 + 0.0;
  return fmt::format("{:+.1f}% ±{}", percent,
                     known ? fmt::format("{:.1f}", std::max(0.1, 100 * margin)) : "?");
}

std::string MetricCell(const v1::MetricComparison& metric) {
  Pair pair;
  if (metric.has_base()) pair.base = metric.base();
  if (metric.has_candidate()) pair.candidate = metric.candidate();
  if (metric.unit() == "s") return SecondsCell(pair);
  const std::string values = Both(pair, [](double value) {
    return std::abs(value) >= 1000 ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value);
  });
  return values.empty() || metric.unit().empty() ? values : values + " " + metric.unit();
}

std::string MetricChangeCell(const v1::KernelComparison& row) {
  if (!row.has_ratio() || !row.metric().higher_is_better()) return ChangeCell(row);
  if (!row.has_ratio_low()) return ChangeCell(1 / row.ratio(), 0, 0);
  return ChangeCell(1 / row.ratio(), 1 / row.ratio_high(), 1 / row.ratio_low());
}

Colour ColourOf(v1::Verdict verdict) {
  switch (verdict) {
    case v1::VERDICT_BROKEN:
    case v1::VERDICT_SLOWER:
      return Colour::kRed;
    case v1::VERDICT_AT_RISK:
    case v1::VERDICT_INCONCLUSIVE:
    case v1::VERDICT_UNSUPPORTED:
      return Colour::kYellow;
    case v1::VERDICT_FASTER:
      return Colour::kGreen;
    default:
      return Colour::kPlain;
  }
}

}  // namespace warpwatch
