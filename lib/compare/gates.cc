#include "lib/compare/gates.h"

#include <map>
#include <optional>
#include <vector>

#include "lib/compare/dropped_archs.h"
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

// A figure that a budget limits.
struct Limit {
  const char* unit;
  std::uint32_t allowed;
  // It has no value if the kernel's build did not report the figure.
  std::optional<std::uint32_t> used;
};

// The limits that a budget sets, with the figures of the row's candidate, or of its only side.
std::vector<Limit> LimitsOn(const v1::KernelComparison& row, const v1::Budget& budget,
                            const v1::Comparison& comparison) {
  const v1::Resources& used = comparison.has_candidate() ? row.candidate() : row.base();
  std::vector<Limit> limits;
  const auto add = [&](const char* unit, std::uint32_t allowed, bool known, std::uint32_t figure) {
    limits.push_back({unit, allowed, known ? std::optional(figure) : std::nullopt});
  };
  if (budget.has_registers())
    add("registers", budget.registers(), used.has_registers(), used.registers());
  if (budget.has_stack_bytes())
    add("bytes of stack", budget.stack_bytes(), used.has_stack_bytes(), used.stack_bytes());
  if (budget.has_spill_bytes())
    add("bytes of spill stores", budget.spill_bytes(), used.has_spill_store_bytes(),
        used.spill_store_bytes());
  if (budget.has_shared_bytes())
    add("bytes of shared memory", budget.shared_bytes(), used.has_shared_bytes(),
        used.shared_bytes());
  return limits;
}

void CheckBudget(const v1::Budget& budget, const v1::Comparison& comparison,
                 v1::KernelComparison& row) {
  for (const Limit& limit : LimitsOn(row, budget, comparison)) {
    if (limit.used && *limit.used > limit.allowed)
      AddFinding(row, FindingKind::kOverBudget, "over its budget: {} {}, where {} are allowed",
                 *limit.used, limit.unit, limit.allowed);
  }
}

// Adds a note if the budget applies to no kernel, and one for each figure that kernels lack.
void AddUnchecked(const v1::Budget& budget, const v1::GetReportResponse& report, Strings& notes) {
  bool applies = false;
  std::map<std::string, std::set<std::string>> kernels_by_missing_unit;
  for (const v1::Comparison& comparison : report.comparisons()) {
    for (const v1::KernelComparison& row : comparison.kernels()) {
      if (row.has_metric() || !AppliesTo(budget.kernel(), row)) continue;
      // A kernel that the candidate removed, or failed to build, uses nothing.
      if (comparison.has_candidate() && !row.has_candidate()) continue;
      applies = true;
      for (const Limit& limit : LimitsOn(row, budget, comparison)) {
        if (!limit.used) kernels_by_missing_unit[limit.unit].insert(row.name());
      }
    }
  }
  const std::string subject = budget.kernel().empty()
                                  ? "The budget for all kernels"
                                  : fmt::format("The budget for \"{}\"", budget.kernel());
  if (!applies) notes.push_back(subject + " was not checked: it matches no kernel in this report.");
  for (const auto& [unit, kernels] : kernels_by_missing_unit) {
    notes.push_back(fmt::format("{} was not checked for {} with unknown {}.", subject,
                                Count(kernels.size(), "kernel"), unit));
  }
}

bool Accepts(const v1::Acceptance& acceptance, const v1::Comparison& comparison,
             const v1::KernelComparison& row) {
  if (!AppliesTo(acceptance.kernel(), row)) return false;
  if (!acceptance.toolkit().empty() &&
      !VersionCovers(acceptance.toolkit(), comparison.candidate().toolkit()))
    return false;
  if (row.verdict() == v1::VERDICT_AT_RISK || row.risk() == v1::RISK_HIGH) return true;
  const bool within_limit = !acceptance.has_up_to() || row.ratio() <= 1 + acceptance.up_to();
  return row.verdict() == v1::VERDICT_SLOWER && within_limit;
}

}  // namespace

void ApplyGates(const v1::Suite& suite, v1::Comparison& comparison) {
  for (v1::KernelComparison& row : *comparison.mutable_kernels()) {
    for (const v1::Budget& budget : suite.budgets()) {
      if (AppliesTo(budget.kernel(), row)) CheckBudget(budget, comparison, row);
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

Strings DescribeUncheckedBudgets(const v1::Suite& suite, const v1::GetReportResponse& report) {
  Strings notes;
  for (const v1::Budget& budget : suite.budgets()) AddUnchecked(budget, report, notes);
  return notes;
}

bool Fails(const v1::KernelComparison& row, const FailOn& fail_on) {
  const bool is_named = fail_on.verdicts.contains(row.verdict()) ||
                        (fail_on.high_risk && row.risk() == v1::RISK_HIGH);
  const bool is_gated = fail_on.high_risk || fail_on.dropped_arch || !fail_on.verdicts.empty();
  return (is_named && row.accepted().empty()) ||
         (is_gated && HasFinding(row, FindingKind::kOverBudget));
}

bool FailsAsAWhole(const v1::Comparison& comparison, const FailOn& fail_on) {
  if (fail_on.dropped_arch && !LackedArchsOf(comparison).dropped.empty()) return true;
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
  if (fail_on.verdicts.contains(total.verdict()) && !rows_explain_total) return true;
  // What remains is a verdict that neither the total nor any row has, as after a failed build.
  return fail_on.verdicts.contains(comparison.verdict()) &&
         comparison.verdict() != total.verdict() &&
         std::ranges::count(comparison.kernels(), comparison.verdict(),
                            &v1::KernelComparison::verdict) == 0;
}

}  // namespace warpwatch
