#include "lib/compare/measure.h"

#include <algorithm>

namespace warpwatch {
namespace {

constexpr MeasureInfo kMeasures[] = {
    {Measure::kTime, "time"},
    {Measure::kBroken, "broken"},
    {Measure::kSpills, "spills", FindingKind::kSpills, &StoredFigures::spill_store_bytes},
    {Measure::kStack, "stack", FindingKind::kStack, &StoredFigures::stack_bytes},
    {Measure::kOccupancy, "occupancy", FindingKind::kOccupancy, &StoredFigures::occupancy},
};

// Local memory that was already in use must grow by both of these.
constexpr double kNotableBytes = 16;
constexpr double kNotableFraction = 0.1;

}  // namespace

std::span<const MeasureInfo> Measures() { return kMeasures; }

const MeasureInfo& InfoOf(Measure measure) {
  return *std::ranges::find(kMeasures, measure, &MeasureInfo::measure);
}

Measure MeasureOf(const v1::Suspect& suspect) {
  const auto* info = std::ranges::find(kMeasures, suspect.measure(), &MeasureInfo::name);
  return info == std::end(kMeasures) ? Measure::kTime : info->measure;
}

bool IsWorse(Measure resource, double before, double after) {
  return resource == Measure::kOccupancy ? after < before : after > before;
}

bool IsNotablyWorse(Measure resource, double before, double after) {
  if (resource == Measure::kOccupancy) return after < before * (1 - kNotableFraction);
  if (before == 0) return after > 0;
  return after >= before + std::max(kNotableBytes, kNotableFraction * before);
}

}  // namespace warpwatch
