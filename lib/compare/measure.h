// The ways in which a series of the history can get worse, and how much of a change counts.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "lib/compare/finding_kinds.h"
#include "lib/history/result_table.h"

namespace warpwatch {

enum class Measure { kTime, kBroken, kSpills, kStack, kOccupancy };

struct MeasureInfo {
  Measure measure;
  // The value of Suspect.measure, which is stored.
  std::string_view name;
  // The rest is set for a resource, which the compiler reports and which needs no run: the finding
  // that a comparison has when the resource got worse, and its stored figure.
  std::optional<FindingKind> finding;
  float StoredFigures::* figure = nullptr;

  bool is_resource() const { return figure != nullptr; }
};

std::span<const MeasureInfo> Measures();
const MeasureInfo& InfoOf(Measure measure);
Measure MeasureOf(const v1::Suspect& suspect);

// For a resource. A comparison reports any change for the worse. The history raises a regression
// only for a notable one, so that a few bytes of stack send no notification.
bool IsWorse(Measure resource, double before, double after);
bool IsNotablyWorse(Measure resource, double before, double after);

}  // namespace warpwatch
