#include "lib/report/digest.h"

#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"

namespace warpwatch {

std::string TitleOf(const v1::Comparison& comparison) {
  std::string title = comparison.benchmark().empty() ? "" : comparison.benchmark() + ": ";
  title += comparison.base().label();
  if (comparison.has_candidate()) title += " → " + comparison.candidate().label();
  if (!comparison.gpu().empty()) return title + " on " + comparison.gpu();
  return comparison.arch().empty()
             ? title
             : fmt::format("{} for {}, compile-only", title, comparison.arch());
}

bool IsWorseOnlyAsAWhole(const v1::Comparison& comparison) {
  return IsRegression(comparison.verdict()) &&
         std::ranges::count(comparison.kernels(), comparison.verdict(),
                            &v1::KernelComparison::verdict) == 0;
}

std::string TallyOf(const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons) {
  std::map<std::pair<int, std::string>, int> counts;
  const auto count = [&](v1::Verdict verdict) {
    ++counts[{Rank(verdict), verdict == v1::VERDICT_UNSPECIFIED ? "with nothing to compare"
                                                                : VerdictWords(verdict)}];
  };
  for (const v1::Comparison& comparison : comparisons) {
    if (comparison.kernels().empty() || IsWorseOnlyAsAWhole(comparison))
      count(comparison.verdict());
    for (const v1::KernelComparison& row : comparison.kernels()) {
      count(row.verdict());
      if (!row.accepted().empty()) ++counts[{INT32_MAX, "accepted"}];
      if (HasFinding(row, FindingKind::kOverBudget)) ++counts[{-1, "over budget"}];
    }
  }
  Strings parts;
  for (const auto& [key, number] : counts)
    parts.push_back(fmt::format("{} {}", number, key.second));
  return parts.empty() ? "nothing compared" : fmt::to_string(fmt::join(parts, ", "));
}

Strings RemarksOn(const v1::Comparison& comparison) {
  Strings remarks;
  for (const v1::Side* side : {&comparison.base(), &comparison.candidate()}) {
    if (side->reason().empty()) continue;
    remarks.push_back(fmt::format("With {} it {}: {}", side->label(),
                                  side->state() == v1::SIDE_STATE_BROKEN ? "is broken"
                                  : side->state() == v1::SIDE_STATE_UNSUPPORTED
                                      ? "is unsupported"
                                      : "was not measured",
                                  side->reason()));
  }
  for (const v1::Finding& finding : comparison.findings()) remarks.push_back(finding.text());
  return remarks;
}

bool IsNotable(const v1::KernelComparison& row) {
  return IsRegression(row.verdict()) || row.verdict() == v1::VERDICT_FASTER ||
         HasFinding(row, FindingKind::kOverBudget);
}

std::string ValueCell(const v1::KernelComparison& row) {
  return row.has_metric() ? MetricCell(row.metric()) : SecondsCell(SecondsPerLaunch(row));
}

}  // namespace warpwatch
