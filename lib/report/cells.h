// Formats figures as the cells of a table.
#pragma once

#include <optional>
#include <string>

#include "lib/report/table.h"
#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

// A figure on each side of a comparison; either may be unknown.
struct Pair {
  std::optional<double> base;
  std::optional<double> candidate;
  // If set, a figure that one side lacks is shown as "?".
  bool has_two_sides = false;
};

// The numeric fields of v1::Resources that reports show.
enum class ResourceField {
  kRegisters = v1::Resources::kRegistersFieldNumber,
  kStackBytes = v1::Resources::kStackBytesFieldNumber,
  kSpillStoreBytes = v1::Resources::kSpillStoreBytesFieldNumber,
  kSpillLoadBytes = v1::Resources::kSpillLoadBytesFieldNumber,
  kSharedBytes = v1::Resources::kSharedBytesFieldNumber,
  kConstantBytes = v1::Resources::kConstantBytesFieldNumber,
  kCodeBytes = v1::Resources::kCodeBytesFieldNumber,
  kCompileSeconds = v1::Resources::kCompileSecondsFieldNumber,
  kOccupancy = v1::Resources::kOccupancyFieldNumber,
  kOccupancyBlockThreads = v1::Resources::kOccupancyBlockThreadsFieldNumber,
  kMaxBlockThreads = v1::Resources::kMaxBlockThreadsFieldNumber,
};

// The field's name in the .proto file, such as "stack_bytes".
std::string FieldName(ResourceField field);

// The field's value on each side.
Pair Figure(const v1::KernelComparison& kernel, ResourceField field);

// "20 → 24", or "20" where the sides agree or only one is known.
std::string CountCell(const Pair& pair);
std::string PercentCell(const Pair& fractions);
// "378.1 → 391.6 µs".
std::string SecondsCell(const Pair& seconds);

// In the templates below, `Timed` is a Timing or a KernelComparison.
template <class Timed>
Pair SecondsPerLaunch(const Timed& timed) {
  Pair pair;
  if (timed.has_base_seconds()) pair.base = timed.base_seconds() / timed.base_launches();
  if (timed.has_candidate_seconds()) {
    pair.candidate = timed.candidate_seconds() / timed.candidate_launches();
  }
  return pair;
}

// The launches of each side that has any.
Pair LaunchesOf(const v1::Timing& timing);

// "+3.7%" and "3.7%", or "7.02×" for a large change.
std::string SignedChange(double ratio);
std::string UnsignedChange(double ratio);

// "+3.7% ±0.1", or "7.02× ±0.01" for a large change. Bounds of 0 mean that there is no interval.
std::string ChangeCell(double ratio, double low, double high);
template <class Timed>
std::string ChangeCell(const Timed& timed) {
  return timed.has_ratio() ? ChangeCell(timed.ratio(), timed.ratio_low(), timed.ratio_high()) : "";
}

// A metric's values with their unit, and the change in the value itself, whichever way is better.
std::string MetricCell(const v1::MetricComparison& metric);
std::string MetricChangeCell(const v1::KernelComparison& row);
// The same with no margin. The row must have a ratio.
std::string ValueChange(const v1::KernelComparison& row);
// Like MetricChangeCell, but an unknown margin is left out. The row must have a ratio.
std::string ShortChangeCell(const v1::KernelComparison& row);

Colour ColourOf(v1::Verdict verdict);
// That of its verdict, unless it is at high risk.
Colour ColourOf(const v1::KernelComparison& row);

}  // namespace warpwatch
