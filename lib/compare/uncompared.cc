#include "lib/compare/uncompared.h"

#include <algorithm>

#include "lib/compare/finding_kinds.h"
#include "lib/compare/signatures.h"
#include "lib/compare/verdict.h"

namespace warpwatch {
namespace {

constexpr UncomparedReasonInfo kUncomparedReasons[] = {
    {UncomparedReason::kOneVariant, "one_variant", "had no second variant"},
    {UncomparedReason::kUnsupported, "unsupported", "had an unsupported side"},
    {UncomparedReason::kBrokenSide, "broken_side", "had a broken side"},
    {UncomparedReason::kUnfinished, "unfinished", "the farm did not finish"},
    {UncomparedReason::kNoEffect, "no_effect", "the variant did not reach"},
    {UncomparedReason::kExcluded, "excluded", "the suite excludes"},
    {UncomparedReason::kNotInOutputs, "not_in_outputs", "the build put in none of its outputs"},
    {UncomparedReason::kNoMachineCode, "no_machine_code",
     "the build compiled to PTX or LTO IR, but not to machine code"},
    {UncomparedReason::kNotLaunched, "not_launched", "the program never launched"},
    {UncomparedReason::kNotSeen, "not_seen", "a quick run did not see"},
    {UncomparedReason::kUntimed, "untimed", "no trace gives a time for"},
    {UncomparedReason::kNoCommonFigure, "no_common_figure", "had no figure known on both sides"},
    {UncomparedReason::kOtherArch, "other_arch", "had an arch that only one side has"},
    {UncomparedReason::kOtherGpu, "other_gpu", "ran on a GPU model that only one side has"},
    {UncomparedReason::kUnnamed, "unnamed", "a log does not name"},
    {UncomparedReason::kStoredOnOneSide, "stored_on_one_side",
     "had stored results on only one side"},
    {UncomparedReason::kOnlyInEarlierImports, "only_in_earlier_imports",
     "only earlier imports have"},
};

void MergeGroup(const v1::Uncompared& group,
                google::protobuf::RepeatedPtrField<v1::Uncompared>& groups) {
  const auto same = std::ranges::find(groups, group.reason(), &v1::Uncompared::reason);
  if (same == groups.end()) {
    *groups.Add() = group;
  } else {
    same->mutable_kernels()->MergeFrom(group.kernels());
  }
}

bool HasCommonFigure(const v1::Resources& a, const v1::Resources& b) {
  return (a.has_registers() && b.has_registers()) || (a.has_stack_bytes() && b.has_stack_bytes()) ||
         (a.has_spill_store_bytes() && b.has_spill_store_bytes());
}

// Whether the traces show that a kernel without a time was never launched.
bool WasNeverLaunched(const v1::Comparison& comparison, const v1::KernelComparison& row) {
  if (!comparison.has_gpu_time() || HasFinding(comparison, FindingKind::kUntimedLaunches))
    return false;
  // A trace cannot tell which file's copy of a static kernel ran, so the time is in another row.
  const std::string traced_name = WithoutFile(row.name());
  return traced_name == row.name() || FindRow(comparison, traced_name) == nullptr;
}

}  // namespace

std::span<const UncomparedReasonInfo> UncomparedReasons() { return kUncomparedReasons; }

v1::Uncompared MakeUncompared(UncomparedReason reason, const Strings& kernels) {
  const auto* info = std::ranges::find(kUncomparedReasons, reason, &UncomparedReasonInfo::reason);
  v1::Uncompared group;
  group.set_reason(std::string(info->name));
  group.set_text(std::string(info->text));
  group.mutable_kernels()->Assign(kernels.begin(), kernels.end());
  return group;
}

void AddUncompared(const v1::Uncompared& group, v1::Comparison& comparison) {
  if (!group.kernels().empty()) MergeGroup(group, *comparison.mutable_uncompared());
}

void AddToGroup(Obstacle obstacle, const std::string& kernel,
                google::protobuf::RepeatedPtrField<v1::Uncompared>& groups) {
  v1::Uncompared group;
  group.set_reason(std::string(InfoOf(obstacle).name));
  group.set_text(std::string(InfoOf(obstacle).text));
  group.add_kernels(kernel);
  MergeGroup(group, groups);
}

std::optional<UncomparedReason> WhySidesWereNotCompared(const v1::Comparison& comparison) {
  const auto either_is = [&](v1::SideState state) {
    return comparison.base().state() == state || comparison.candidate().state() == state;
  };
  if (either_is(v1::SIDE_STATE_UNSUPPORTED)) {
    return HasFinding(comparison, FindingKind::kNoEffect) ? UncomparedReason::kNoEffect
                                                          : UncomparedReason::kUnsupported;
  }
  if (either_is(v1::SIDE_STATE_BROKEN)) return UncomparedReason::kBrokenSide;
  if (either_is(v1::SIDE_STATE_UNFINISHED) || either_is(v1::SIDE_STATE_ABORTED))
    return UncomparedReason::kUnfinished;
  if (!comparison.has_candidate()) return UncomparedReason::kOneVariant;
  return std::nullopt;
}

std::optional<UncomparedReason> WhyNotCompared(const v1::Comparison& comparison,
                                               const v1::KernelComparison& row) {
  const bool has_conclusion = row.verdict() != v1::VERDICT_UNSPECIFIED &&
                              row.verdict() != v1::VERDICT_UNSUPPORTED &&
                              row.verdict() != v1::VERDICT_NOT_MEASURED;
  if (has_conclusion || row.has_metric()) return std::nullopt;
  if (const auto reason = WhySidesWereNotCompared(comparison)) return reason;
  if (HasFinding(row, FindingKind::kNoEffect)) return UncomparedReason::kNoEffect;
  if (comparison.base().state() == v1::SIDE_STATE_TIMED) {
    if (HasFinding(comparison, FindingKind::kQuick)) return UncomparedReason::kNotSeen;
    return WasNeverLaunched(comparison, row) ? UncomparedReason::kNotLaunched
                                             : UncomparedReason::kUntimed;
  }
  // Two logs with equal figures have no code to decide a verdict, but they were compared.
  if (HasCommonFigure(row.base(), row.candidate())) return std::nullopt;
  return UncomparedReason::kNoCommonFigure;
}

void CountUncomparedRows(v1::Comparison& comparison) {
  const std::set<std::string> counted = UncomparedKernels(comparison);
  for (const v1::KernelComparison& row : comparison.kernels()) {
    const std::optional<UncomparedReason> reason = WhyNotCompared(comparison, row);
    if (reason && !counted.contains(row.name()))
      AddUncompared(MakeUncompared(*reason, {row.name()}), comparison);
  }
}

std::set<std::string> UncomparedKernels(const v1::Comparison& comparison) {
  std::set<std::string> names;
  for (const v1::Uncompared& group : comparison.uncompared())
    names.insert(group.kernels().begin(), group.kernels().end());
  return names;
}

}  // namespace warpwatch
