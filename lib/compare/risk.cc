#include "lib/compare/risk.h"

#include <cmath>

#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"

namespace warpwatch {
namespace {

// Other warps hide a part of a load's latency, so a wait counts for less than that.
constexpr double kCyclesForMemoryWait = 200;
constexpr double kHighRiskRatio = 1.1;
// A larger change in a kernel's work is taken for a change in unrolling.
constexpr double kMaxWorkChange = 1.25;
constexpr std::uint32_t kMuchLocalBytes = 256;

double EstimatedCycles(const v1::Schedule& schedule) {
  return schedule.issue_cycles() + kCyclesForMemoryWait * schedule.memory_waits();
}

bool HasMuchMoreLocalMemory(const v1::Resources& base, const v1::Resources& candidate) {
  const auto grew_much = [](std::uint32_t before, std::uint32_t after) {
    return after >= 2 * before && after >= before + kMuchLocalBytes;
  };
  return (base.has_stack_bytes() && grew_much(base.stack_bytes(), candidate.stack_bytes())) ||
         (base.has_spill_store_bytes() &&
          grew_much(base.spill_store_bytes(), candidate.spill_store_bytes()));
}

}  // namespace

double EstimatedRatio(const v1::Resources& base, const v1::Resources& candidate) {
  const v1::Schedule& before = base.schedule();
  const v1::Schedule& after = candidate.schedule();
  if (before.issue_cycles() == 0 || after.issue_cycles() == 0) return 1;
  const double ratio = EstimatedCycles(after) / EstimatedCycles(before);
  const double work = before.work() > 0 && after.work() > 0 ? after.work() / before.work() : 1;
  return std::abs(std::log(work)) > std::log(kMaxWorkChange) ? ratio / work : ratio;
}

bool IsSuspect(const v1::KernelComparison& row) {
  return IsRegression(row.verdict()) || row.risk() == v1::RISK_HIGH;
}

void GradeRisk(v1::KernelComparison& row) {
  if (!row.has_base() || !row.has_candidate()) return;
  const v1::Resources& base = row.base();
  const v1::Resources& candidate = row.candidate();
  const double ratio = EstimatedRatio(base, candidate);
  if (ratio >= kHighRiskRatio) {
    const double before = base.schedule().memory_waits();
    const double after = candidate.schedule().memory_waits();
    AddFinding(row, FindingKind::kSchedule, "an estimated {:.0f}% more cycles{}", 100 * (ratio - 1),
               after > before
                   ? fmt::format(", with {:.0f} → {:.0f} waits for memory", before, after)
                   : "");
  }
  if (ratio >= kHighRiskRatio || HasMuchMoreLocalMemory(base, candidate) ||
      HasFinding(row, FindingKind::kFp64) || HasFinding(row, FindingKind::kTensor) ||
      HasFinding(row, FindingKind::kPtxasNote)) {
    row.set_risk(v1::RISK_HIGH);
  } else if (row.verdict() == v1::VERDICT_AT_RISK) {
    row.set_risk(v1::RISK_LOW);
  } else {
    row.set_improved(1 / ratio >= kHighRiskRatio || HasFinding(row, FindingKind::kFewerSpills) ||
                     HasFinding(row, FindingKind::kLessStack));
  }
}

}  // namespace warpwatch
