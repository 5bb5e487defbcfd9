#include "lib/compare/finding_kinds.h"

namespace warpwatch {
namespace {

constexpr FindingKindInfo kFindingKinds[] = {
    {FindingKind::kFp64, "fp64", "computes in double precision"},
    {FindingKind::kTensor, "tensor", "has lost its tensor-core instructions"},
    {FindingKind::kSpills, "spills", "spills more"},
    {FindingKind::kStack, "stack", "keeps more in local memory"},
    {FindingKind::kPtxasNote, "ptxas_note", "has a new performance note from ptxas"},
    {FindingKind::kLargestBlock, "largest_block", "launches only in smaller blocks"},
    {FindingKind::kOccupancy, "occupancy", "loses occupancy"},
    {FindingKind::kFewerSpills, "fewer_spills"},
    {FindingKind::kLessStack, "less_stack"},
    {FindingKind::kSharedMemory, "shared_memory"},
    {FindingKind::kMoreFp64, "more_fp64"},
    {FindingKind::kMoves, "moves"},
    {FindingKind::kNarrowerLoads, "narrower_loads"},
    {FindingKind::kSchedule, "schedule"},
    {FindingKind::kCodeSize, "code_size"},
    {FindingKind::kCompileTime, "compile_time"},
    {FindingKind::kSignature, "signature"},
    {FindingKind::kSpecialisation, "specialisation"},
    {FindingKind::kLaunchCount, "launch_count"},
    {FindingKind::kLaunchShape, "launch_shape"},
    {FindingKind::kSlowerShape, "slower_shape"},
    {FindingKind::kSameCode, "same_code"},
    {FindingKind::kRejectedLaunch, "rejected_launch"},
    {FindingKind::kBroken, "broken"},
    {FindingKind::kStalePin, "stale_pin"},
    {FindingKind::kWrongOutput, "wrong_output"},
    {FindingKind::kOutputDiffers, "output_differs"},
    {FindingKind::kRounding, "rounding"},
    {FindingKind::kOverBudget, "over_budget"},
    {FindingKind::kAccepted, "accepted"},
    {FindingKind::kDebugBuild, "debug_build"},
    {FindingKind::kRewritten, "rewritten"},
    {FindingKind::kNoMain, "no_main"},
    {FindingKind::kNoKernels, "no_kernels"},
    {FindingKind::kDroppedArch, "dropped_arch"},
    {FindingKind::kNewWarning, "new_warning"},
    {FindingKind::kNoEffect, "no_effect"},
    {FindingKind::kUnprovenEffect, "unproven_effect"},
    {FindingKind::kOwnCompiler, "own_compiler"},
    {FindingKind::kEnvironment, "environment"},
    {FindingKind::kRefusedTrial, "refused_trial"},
    {FindingKind::kOtherWork, "other_work"},
    {FindingKind::kUntimedLaunches, "untimed_launches"},
    {FindingKind::kUntraced, "untraced"},
    {FindingKind::kUnpaired, "unpaired"},
    {FindingKind::kQuick, "quick"},
    {FindingKind::kInconclusive, "inconclusive"},
    {FindingKind::kOutputError, "output_error"},
    {FindingKind::kKnownFault, "known_fault"},
    {FindingKind::kNoMetric, "no_metric"},
    {FindingKind::kSharedGpu, "shared_gpu"},
    {FindingKind::kBusyHost, "busy_host"},
    {FindingKind::kThrottled, "throttled"},
    {FindingKind::kPowerLimit, "power_limit"},
    {FindingKind::kClockChange, "clock_change"},
    {FindingKind::kDiscarded, "discarded"},
    {FindingKind::kMissingKernels, "missing_kernels"},
    {FindingKind::kFailedBuild, "failed_build"},
    {FindingKind::kNoOccupancy, "no_occupancy"},
    {FindingKind::kNoTime, "no_time"},
    {FindingKind::kFailedOnBoth, "failed_on_both"},
    {FindingKind::kLittleEvidence, "little_evidence"},
    {FindingKind::kFp64Line, "fp64_line"},
    {FindingKind::kLocalLine, "local_line"},
    {FindingKind::kNoSass, "no_sass"},
};

}  // namespace

std::span<const FindingKindInfo> FindingKinds() { return kFindingKinds; }

const FindingKindInfo& InfoOf(FindingKind kind) {
  return *std::ranges::find(kFindingKinds, kind, &FindingKindInfo::kind);
}

std::optional<FindingKind> KindOf(const v1::Finding& finding) {
  const auto* info = std::ranges::find(kFindingKinds, finding.kind(), &FindingKindInfo::name);
  if (info == std::end(kFindingKinds)) return std::nullopt;
  return info->kind;
}

bool IsRisk(const v1::Finding& finding) {
  const std::optional<FindingKind> kind = KindOf(finding);
  return kind && !InfoOf(*kind).risk.empty();
}

v1::Finding MakeFinding(FindingKind kind, const std::string& text) {
  v1::Finding finding;
  finding.set_kind(std::string(InfoOf(kind).name));
  finding.set_text(text);
  return finding;
}

}  // namespace warpwatch
