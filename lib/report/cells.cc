#include "lib/report/cells.h"

#include <algorithm>
#include <cmath>

namespace warpwatch {
namespace {

constexpr double kRatioShownAsFactor = 2;

// Adding zero turns −0.0 into 0.0.
double RoundedPercent(double ratio) { return std::round(1000 * (ratio - 1)) / 10 + 0.0; }

// An interval whose margin is ten times the ratio tells the reader nothing.
bool HasUsefulInterval(double ratio, double low, double high) {
  return high > 0 && (high - low) / 2 < 10 * ratio;
}

// The ratio of a row's values and its bounds, which are 0 if there is no interval.
struct ValueRatio {
  double ratio;
  double low;
  double high;
};

// A row's own ratio is above 1 when it got worse, so it is inverted where higher is better.
ValueRatio ValueRatioOf(const v1::KernelComparison& row) {
  if (!row.metric().higher_is_better()) return {row.ratio(), row.ratio_low(), row.ratio_high()};
  if (!row.has_ratio_low()) return {1 / row.ratio(), 0, 0};
  return {1 / row.ratio(), 1 / row.ratio_high(), 1 / row.ratio_low()};
}

template <class Format>
std::string FormatPair(const Pair& pair, const Format& format) {
  if (!pair.base && !pair.candidate) return "";
  const auto side = [&](const std::optional<double>& own,
                        const std::optional<double>& other) -> std::string {
    if (own) return format(*own);
    return pair.has_two_sides ? "?" : format(other.value_or(0));
  };
  const std::string from = side(pair.base, pair.candidate);
  const std::string to = side(pair.candidate, pair.base);
  return from == to ? from : fmt::format("{} → {}", from, to);
}

const google::protobuf::FieldDescriptor* DescriptorOf(ResourceField field) {
  return v1::Resources::descriptor()->FindFieldByNumber(static_cast<int>(field));
}

std::optional<double> ReadResource(const v1::Resources& resources, ResourceField field) {
  const auto* descriptor = DescriptorOf(field);
  const auto* reflection = v1::Resources::GetReflection();
  if (!reflection->HasField(resources, descriptor)) return std::nullopt;
  if (descriptor->cpp_type() == google::protobuf::FieldDescriptor::CPPTYPE_DOUBLE)
    return reflection->GetDouble(resources, descriptor);
  return reflection->GetUInt32(resources, descriptor);
}

}  // namespace

std::string FieldName(ResourceField field) { return DescriptorOf(field)->name(); }

Pair Figure(const v1::KernelComparison& kernel, ResourceField field) {
  return {.base = ReadResource(kernel.base(), field),
          .candidate = ReadResource(kernel.candidate(), field),
          .has_two_sides = kernel.has_base() && kernel.has_candidate()};
}

std::string CountCell(const Pair& pair) {
  return FormatPair(pair, [](double count) { return fmt::format("{:.0f}", count); });
}

std::string PercentCell(const Pair& fractions) {
  return FormatPair(fractions,
                    [](double fraction) { return fmt::format("{:.0f}%", 100 * fraction); });
}

std::string SecondsCell(const Pair& seconds) {
  if (!seconds.base || !seconds.candidate) return FormatPair(seconds, FormatSeconds);
  std::string from = FormatSeconds(*seconds.base);
  const std::string to = FormatSeconds(*seconds.candidate);
  // A unit that both sides share is written once.
  const std::string unit = to.substr(to.find(' '));
  if (from.ends_with(unit)) from.resize(from.size() - unit.size());
  return fmt::format("{} → {}", from, to);
}

Pair LaunchesOf(const v1::Timing& timing) {
  Pair launches;
  if (timing.has_base_launches()) launches.base = timing.base_launches();
  if (timing.has_candidate_launches()) launches.candidate = timing.candidate_launches();
  return launches;
}

std::string SignedChange(double ratio) {
  if (ratio >= kRatioShownAsFactor) return UnsignedChange(ratio);
  return fmt::format("{:+.1f}%", RoundedPercent(ratio));
}

std::string UnsignedChange(double ratio) {
  if (ratio >= kRatioShownAsFactor) return fmt::format("{:.2f}×", ratio);
  return fmt::format("{:.1f}%", std::abs(RoundedPercent(ratio)));
}

std::string ChangeCell(double ratio, double low, double high) {
  if (!HasUsefulInterval(ratio, low, high)) return SignedChange(ratio) + " ±?";
  const double margin = (high - low) / 2;
  if (ratio >= kRatioShownAsFactor)
    return fmt::format("{} ±{:.2f}", SignedChange(ratio), std::max(0.01, margin));
  return fmt::format("{} ±{:.1f}", SignedChange(ratio), std::max(0.1, 100 * margin));
}

std::string MetricCell(const v1::MetricComparison& metric) {
  Pair pair;
  if (metric.has_base()) pair.base = metric.base();
  if (metric.has_candidate()) pair.candidate = metric.candidate();
  if (metric.unit() == "s") return SecondsCell(pair);
  const std::string values = FormatPair(pair, [](double value) {
    return std::abs(value) >= 1000 ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value);
  });
  return values.empty() || metric.unit().empty() ? values : values + " " + metric.unit();
}

std::string MetricChangeCell(const v1::KernelComparison& row) {
  if (!row.has_ratio()) return "";
  const auto [ratio, low, high] = ValueRatioOf(row);
  return ChangeCell(ratio, low, high);
}

std::string ValueChange(const v1::KernelComparison& row) {
  return SignedChange(ValueRatioOf(row).ratio);
}

std::string ShortChangeCell(const v1::KernelComparison& row) {
  const auto [ratio, low, high] = ValueRatioOf(row);
  return HasUsefulInterval(ratio, low, high) ? ChangeCell(ratio, low, high) : SignedChange(ratio);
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

Colour ColourOf(const v1::KernelComparison& row) {
  return row.risk() == v1::RISK_HIGH ? Colour::kRed : ColourOf(row.verdict());
}

}  // namespace warpwatch
