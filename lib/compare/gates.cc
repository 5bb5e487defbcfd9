#include "lib/compare/gates.h"

#include "lib/compare/finding_kinds.h"
#include "lib/compare/findings.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

void CheckBudget(const v1::Budget& budget, const v1::Resources& used, v1::KernelComparison& row) {
  const auto check = [&](bool limited, std::uint32_t most, std::uint32_t actual, const char* what) {
    if (limited && actual > most)
      AddFinding(row, FindingKind::kOverBudget, "over its budget: {} {}, where {} are allowed",
                 actual, what, most);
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
  return row.name().find(acceptance.kernel()) != std::string::npos &&
         (acceptance.toolkit().empty() ||
          VersionCovers(acceptance.toolkit(), comparison.candidate().toolkit())) &&
         (row.verdict() == v1::VERDICT_AT_RISK ||
          (row.verdict() == v1::VERDICT_SLOWER &&
           (!acceptance.has_up_to() || row.ratio() <= 1 + acceptance.up_to())));
}

}  // namespace

void ApplyGates(const v1::Suite& suite, v1::Comparison& comparison) {
  for (v1::KernelComparison& row : *comparison.mutable_kernels()) {
    for (const v1::Budget& budget : suite.budgets()) {
      if (row.name().find(budget.kernel()) != std::string::npos)
        CheckBudget(budget, comparison.has_candidate() ? row.candidate() : row.base(), row);
    }
    for (const v1::Acceptance& acceptance : suite.acceptances()) {
      if (!row.accepted().empty() || !Accepts(acceptance, comparison, row)) continue;
      row.set_accepted(acceptance.reason());
      AddFinding(row, FindingKind::kAccepted, "accepted: {}", acceptance.reason());
    }
  }
  // So that none is among the rows that a report leaves out.
  auto& rows = *comparison.mutable_kernels();
  std::stable_partition(
      rows.pointer_begin(), rows.pointer_end(), [](const v1::KernelComparison* row) {
        return HasFinding(*row, FindingKind::kOverBudget) || row->verdict() == v1::VERDICT_BROKEN ||
               row->verdict() == v1::VERDICT_SLOWER || row->verdict() == v1::VERDICT_AT_RISK;
      });
}

bool Fails(const v1::KernelComparison& row, const Verdicts& fail_on) {
  return (fail_on.contains(row.verdict()) && row.accepted().empty()) ||
         (!fail_on.empty() && HasFinding(row, FindingKind::kOverBudget));
}

bool FailsAsAWhole(const v1::Comparison& comparison, const Verdicts& fail_on) {
  const v1::Timing& total = comparison.gpu_time();
  double shown = 0;
  for (const v1::KernelComparison& row : comparison.kernels()) {
    if (!row.has_metric() && (!row.accepted().empty() || Fails(row, fail_on)))
      shown += row.candidate_seconds() - row.base_seconds();
  }
  const bool in_rows =
      shown > 0 && total.verdict() == v1::VERDICT_SLOWER &&
      total.candidate_seconds() - shown <= total.base_seconds() * (1 + comparison.threshold());
  if (fail_on.contains(total.verdict()) && !in_rows) return true;
  return fail_on.contains(comparison.verdict()) && comparison.verdict() != total.verdict() &&
         std::ranges::count(comparison.kernels(), comparison.verdict(),
                            &v1::KernelComparison::verdict) == 0;
}

}  // namespace warpwatch
