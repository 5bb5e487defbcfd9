#include "lib/compare/gates.h"

#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

// A rule that was written for a kernel's old signature still applies to it.
bool AppliesTo(const std::string& part_of_name, const v1::KernelComparison& row) {
  return row.name().find(part_of_name) != std::string::npos ||
         row.base_name().find(part_of_name) != std::string::npos;
}

void CheckBudget(const v1::Budget& budget, const v1::Resources& used, v1::KernelComparison& row) {
  const auto check = [&](bool has_limit, std::uint32_t limit, std::uint32_t actual,
                         const char* what) {
    if (has_limit && actual > limit)
      AddFinding(row, FindingKind::kOverBudget, "over its budget: {} {}, where {} are allowed",
                 actual, what, limit);
  };
  check(budget.has_registers(), budget.registers(), used.registers(), "registers");
  check(budget.has_stack_bytes(), budget.stack_bytes(), used.stack_bytes(), "bytes of stack");
  check(budget.has_spill_bytes(), budget.spill_bytes(), used.spill_store_bytes(),
        "bytes of spill stores");
  check(budget.has_shared_bytes(), budget.shared_bytes(), used.shared_bytes(),
        "bytes of shared memory");
}

bool Accepts(const v1::Acceptance& acceptance, const v1::Comparison& comparison,
             const v1::KernelComparison& row) {
  if (!AppliesTo(acceptance.kernel(), row)) return false;
  if (!acceptance.toolkit().empty() &&
      !VersionCovers(acceptance.toolkit(), comparison.candidate().toolkit()))
    return false;
  if (row.verdict() == v1::VERDICT_AT_RISK) return true;
  const bool within_limit = !acceptance.has_up_to() || row.ratio() <= 1 + acceptance.up_to();
  return row.verdict() == v1::VERDICT_SLOWER && within_limit;
}

}  // namespace

void ApplyGates(const v1::Suite& suite, v1::Comparison& comparison) {
  for (v1::KernelComparison& row : *comparison.mutable_kernels()) {
    for (const v1::Budget& budget : suite.budgets()) {
      if (AppliesTo(budget.kernel(), row))
        CheckBudget(budget, comparison.has_candidate() ? row.candidate() : row.base(), row);
    }
    for (const v1::Acceptance& acceptance : suite.acceptances()) {
      if (!row.accepted().empty() || !Accepts(acceptance, comparison, row)) continue;
      row.set_accepted(acceptance.reason());
      AddFinding(row, FindingKind::kAccepted, "accepted: {}", acceptance.reason());
    }
  }
  // Reports cut long tables short, so rows that are over a budget move up with the regressions.
  auto& rows = *comparison.mutable_kernels();
  std::stable_partition(
      rows.pointer_begin(), rows.pointer_end(), [](const v1::KernelComparison* row) {
        return HasFinding(*row, FindingKind::kOverBudget) || IsRegression(row->verdict());
      });
}

bool Fails(const v1::KernelComparison& row, const Verdicts& fail_on) {
  return (fail_on.contains(row.verdict()) && row.accepted().empty()) ||
         (!fail_on.empty() && HasFinding(row, FindingKind::kOverBudget));
}

bool FailsAsAWhole(const v1::Comparison& comparison, const Verdicts& fail_on) {
  const v1::Timing& total = comparison.gpu_time();
  // The time lost by kernels that are accepted, or that fail on their own.
  double attributed_seconds = 0;
  for (const v1::KernelComparison& row : comparison.kernels()) {
    if (!row.has_metric() && (!row.accepted().empty() || Fails(row, fail_on)))
      attributed_seconds += row.candidate_seconds() - row.base_seconds();
  }
  // The total does not fail if it would be within the threshold without those kernels' loss.
  const bool rows_explain_total = attributed_seconds > 0 && total.verdict() == v1::VERDICT_SLOWER &&
                                  total.candidate_seconds() - attributed_seconds <=
                                      total.base_seconds() * (1 + comparison.threshold());
  if (fail_on.contains(total.verdict()) && !rows_explain_total) return true;
  // What remains is a verdict that neither the total nor any row has, as after a failed build.
  return fail_on.contains(comparison.verdict()) && comparison.verdict() != total.verdict() &&
         std::ranges::count(comparison.kernels(), comparison.verdict(),
                            &v1::KernelComparison::verdict) == 0;
}

}  // namespace warpwatch
