#include "lib/compare/risk.h"

#include <algorithm>
#include <cmath>

#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"

namespace warpwatch {
namespace {

// Other warps hide a part of a load's latency, so a wait counts for less than that.
constexpr double kCyclesForMemoryWait = 200;
constexpr double kHighRiskRatio = 1.06;
// With more registers, fewer than half of a multiprocessor's warps are left to hide each other's
// waits.
constexpr std::uint32_t kManyRegisters = 64;
// With fewer busy cycles for each access, memory's bandwidth is taken to set the pace.
constexpr double kMuchArithmetic = 15;
// A larger change in a kernel's work may be a change in unrolling.
constexpr double kMaxWorkChange = 1.25;
constexpr std::uint32_t kMuchLocalBytes = 256;

double Latency(const v1::Schedule& schedule) {
  return schedule.issue_cycles() + kCyclesForMemoryWait * schedule.memory_waits();
}

// How many times more work each turn of the candidate's loops may do.
double PossibleUnrolling(const v1::Schedule& before, const v1::Schedule& after) {
  if (!(before.has_loops() || after.has_loops()) || before.work() == 0 || after.work() == 0)
    return 1;
  const double work = after.work() / before.work();
  return std::abs(std::log(work)) > std::log(kMaxWorkChange) ? work : 1;
}

struct CycleChange {
  double ratio = 1;
  // Whether the ratio is that of one thread's latency, and not that of the busiest unit's cycles.
  bool of_latency = false;
};

// The base decides which limit applies, so that all candidates are measured in one way.
CycleChange EstimateCycles(const v1::Resources& base, const v1::Resources& candidate) {
  const v1::Schedule& before = base.schedule();
  const v1::Schedule& after = candidate.schedule();
  if (before.busy_cycles() == 0 || after.busy_cycles() == 0) return {};
  const double unrolling = PossibleUnrolling(before, after);
  // It is unknown whether the change or the change for each unit of work is the true one. So the
  // smaller counts, and neither does if they point opposite ways.
  const auto certain = [&](double ratio) {
    return std::clamp(1.0, std::min(ratio, ratio / unrolling), std::max(ratio, ratio / unrolling));
  };
  const CycleChange latency{certain(Latency(after) / Latency(before)), true};
  const CycleChange busy{certain(after.busy_cycles() / before.busy_cycles()), false};
  const bool has_few_warps = base.registers() > kManyRegisters;
  const bool computes_much = before.busy_cycles() > kMuchArithmetic * before.global_accesses();
  if (has_few_warps != computes_much) return has_few_warps ? latency : busy;
  return has_few_warps ? std::ranges::max(latency, busy, {}, &CycleChange::ratio)
                       : std::ranges::min(latency, busy, {}, &CycleChange::ratio);
}

std::string CauseOf(const CycleChange& estimate, const v1::Schedule& before,
                    const v1::Schedule& after) {
  if (!estimate.of_latency) return ", for more instructions";
  if (after.memory_waits() <= before.memory_waits()) return "";
  return fmt::format(", with {:.0f} → {:.0f} waits for memory", before.memory_waits(),
                     after.memory_waits());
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
  return EstimateCycles(base, candidate).ratio;
}

bool HasEstimate(const v1::Resources& base, const v1::Resources& candidate) {
  if (base.schedule().busy_cycles() == 0 || candidate.schedule().busy_cycles() == 0) return false;
  return PossibleUnrolling(base.schedule(), candidate.schedule()) == 1 ||
         EstimatedRatio(base, candidate) >= kHighRiskRatio ||
         EstimatedRatio(candidate, base) >= kHighRiskRatio;
}

bool IsSuspect(const v1::KernelComparison& row) {
  return IsRegression(row.verdict()) || row.risk() == v1::RISK_HIGH;
}

void GradeRisk(v1::KernelComparison& row) {
  if (!row.has_base() || !row.has_candidate()) return;
  const v1::Resources& base = row.base();
  const v1::Resources& candidate = row.candidate();
  const CycleChange estimate = EstimateCycles(base, candidate);
  if (estimate.ratio >= kHighRiskRatio) {
    AddFinding(row, FindingKind::kSchedule, "an estimated {:.0f}% more cycles{}",
               100 * (estimate.ratio - 1),
               CauseOf(estimate, base.schedule(), candidate.schedule()));
  }
  if (estimate.ratio >= kHighRiskRatio || HasMuchMoreLocalMemory(base, candidate) ||
      HasFinding(row, FindingKind::kFp64) || HasFinding(row, FindingKind::kTensor) ||
      HasFinding(row, FindingKind::kPtxasNote)) {
    row.set_risk(v1::RISK_HIGH);
  } else if (row.verdict() == v1::VERDICT_AT_RISK) {
    row.set_risk(v1::RISK_LOW);
  } else {
    row.set_improved(EstimatedRatio(candidate, base) >= kHighRiskRatio ||
                     HasFinding(row, FindingKind::kFewerSpills) ||
                     HasFinding(row, FindingKind::kLessStack));
  }
}

}  // namespace warpwatch
