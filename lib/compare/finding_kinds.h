// The kinds of finding. Finding.kind holds a kind's name, which programs match on and the database
// stores, so a name never changes. docs/findings.md says what each one means.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

enum class FindingKind {
  // A kernel's resources and code, where a change puts it at risk.
  kFp64,
  kTensor,
  kSpills,
  kStack,
  kPtxasNote,
  kLargestBlock,
  kOccupancy,
  // Other changes in a kernel's resources and code.
  kFewerSpills,
  kLessStack,
  kSharedMemory,
  kMoreFp64,
  kMoves,
  kNarrowerLoads,
  kSchedule,
  kCodeSize,
  kCompileTime,
  kSignature,
  kSpecialisation,
  // A kernel's launches and times.
  kLaunchCount,
  kLaunchShape,
  kSlowerShape,
  kSameCode,
  kRejectedLaunch,
  kBroken,
  kStalePin,
  // A kernel's outputs.
  kWrongOutput,
  kOutputDiffers,
  kRounding,
  // The suite's gates.
  kOverBudget,
  kAccepted,
  // A benchmark's builds.
  kDebugBuild,
  kRewritten,
  kNoMain,
  kNoKernels,
  kDroppedArch,
  kNewWarning,
  kNoEffect,
  kUnprovenEffect,
  kOwnCompiler,
  // A benchmark's runs.
  kEnvironment,
  kRefusedTrial,
  kOtherWork,
  kUntimedLaunches,
  kUntraced,
  kUnpaired,
  kQuick,
  kInconclusive,
  kOutputError,
  kKnownFault,
  kNoMetric,
  kSharedGpu,
  kBusyHost,
  kThrottled,
  kPowerLimit,
  kClockChange,
  kDiscarded,
  // Files given to `diff`.
  kMissingKernels,
  kFailedBuild,
  kNoOccupancy,
  kNoTime,
  kFailedOnBoth,
  kLittleEvidence,
  // An investigation's code listings.
  kFp64Line,
  kLocalLine,
  kNoSass,
};

struct FindingKindInfo {
  FindingKind kind;
  std::string_view name;
  // Set for a kind that puts a kernel at risk. It completes the sentence "The kernel …".
  std::string_view risk;
};

// The kinds that put a kernel at risk come first, the most serious first.
std::span<const FindingKindInfo> FindingKinds();
const FindingKindInfo& InfoOf(FindingKind kind);

// No value for a kind that only a newer version of warpwatch knows.
std::optional<FindingKind> KindOf(const v1::Finding& finding);

// Whether the finding puts its kernel at risk.
bool IsRisk(const v1::Finding& finding);

v1::Finding MakeFinding(FindingKind kind, const std::string& text);

// `Owner` is any message that has findings.
template <class Owner, class... Args>
v1::Finding& AddFinding(Owner& owner, FindingKind kind, fmt::format_string<Args...> format,
                        Args&&... args) {
  return *owner.add_findings() =
             MakeFinding(kind, fmt::format(format, std::forward<Args>(args)...));
}

template <class Owner>
bool HasFinding(const Owner& owner, FindingKind kind) {
  return std::ranges::count(owner.findings(), InfoOf(kind).name, &v1::Finding::kind) > 0;
}

}  // namespace warpwatch
