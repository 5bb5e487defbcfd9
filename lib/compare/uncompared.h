// Accounts for the kernels that a comparison did not compare.
//
// Each kernel that a side compiled or launched either has a row whose verdict says how it changed,
// or is named once in Comparison.uncompared. A kernel that is named there may have a row too, which
// then holds only its figures.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "lib/compare/obstacles.h"
#include "lib/text/text.h"
#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

enum class UncomparedReason {
  // The state of the two sides.
  kOneVariant,
  kUnsupported,
  kBrokenSide,
  kUnfinished,
  kNoEffect,
  // The suite and its builds.
  kExcluded,
  kNotInOutputs,
  kNoMachineCode,
  // The runs.
  kNotLaunched,
  kNotSeen,
  kUntimed,
  // Files and stored results.
  kNoCommonFigure,
  kOtherArch,
  kOtherGpu,
  kUnnamed,
  kStoredOnOneSide,
  kOnlyInEarlierImports,
};

struct UncomparedReasonInfo {
  UncomparedReason reason;
  // The value of Uncompared.reason, which is stored. docs/command-line.md says what each one means.
  std::string_view name;
  // It completes both "1 kernel that …" and "3 kernels that …".
  std::string_view text;
};

std::span<const UncomparedReasonInfo> UncomparedReasons();

v1::Uncompared MakeUncompared(UncomparedReason reason, const Strings& kernels);

// Adds the kernels to the comparison's group of the same reason, or as a new group.
void AddUncompared(const v1::Uncompared& group, v1::Comparison& comparison);

// Adds a kernel to the group of that obstacle in `groups`, or to a new group.
void AddToGroup(Obstacle obstacle, const std::string& kernel,
                google::protobuf::RepeatedPtrField<v1::Uncompared>& groups);

// Why the states of the sides let no kernel be compared; no value if they do not prevent it.
std::optional<UncomparedReason> WhySidesWereNotCompared(const v1::Comparison& comparison);

// No value if the row's kernel was compared, or if the row is a metric.
std::optional<UncomparedReason> WhyNotCompared(const v1::Comparison& comparison,
                                               const v1::KernelComparison& row);

// Adds the rows that were not compared to `uncompared`, unless they are there already. It needs
// only the comparison, so it also serves for a report that an earlier release archived.
void CountUncomparedRows(v1::Comparison& comparison);

// The kernels of all the comparison's groups.
std::set<std::string> UncomparedKernels(const v1::Comparison& comparison);

}  // namespace warpwatch
