#include "lib/report/digest.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"

namespace warpwatch {

std::string TitleOf(const v1::Comparison& comparison) {
  std::string title = comparison.benchmark().empty() ? "" : comparison.benchmark() + ": ";
  title += comparison.base().label();
  if (comparison.has_candidate()) title += " → " + comparison.candidate().label();
  if (!comparison.gpu().empty()) return title + " on " + comparison.gpu();
  if (comparison.arch().empty()) return title;
  return fmt::format("{} for {}, compile-only", title, comparison.arch());
}

bool IsWorseOnlyAsAWhole(const v1::Comparison& comparison) {
  return IsRegression(comparison.verdict()) &&
         std::ranges::count(comparison.kernels(), comparison.verdict(),
                            &v1::KernelComparison::verdict) == 0;
}

bool IsBrokenWithoutVerdict(const v1::Comparison& comparison) {
  return comparison.base().state() == v1::SIDE_STATE_BROKEN &&
         comparison.verdict() != v1::VERDICT_BROKEN &&
         !HasFinding(comparison, FindingKind::kKnownFault);
}

v1::Verdict ShownVerdict(const v1::Comparison& comparison) {
  return IsBrokenWithoutVerdict(comparison) ? v1::VERDICT_BROKEN : comparison.verdict();
}

std::string RowWords(const v1::KernelComparison& row) {
  return row.risk() == v1::RISK_HIGH ? "high risk" : VerdictWords(row.verdict());
}

std::string MethodWords(const v1::KernelComparison& row) {
  if (row.method() == v1::METHOD_LAUNCH) return "replay";
  return row.method() == v1::METHOD_PROCESS ? "whole runs" : "";
}

std::string OutputWords(const v1::KernelComparison& row) {
  if (!row.has_output()) return "";
  const v1::OutputComparison& output = row.output();
  switch (output.state()) {
    case v1::OUTPUT_STATE_WRONG:
      if (output.base_wrong() && output.candidate_wrong()) return "wrong on both sides";
      return output.candidate_wrong() ? "wrong" : "wrong in the base";
    case v1::OUTPUT_STATE_DIFFERENT:
      return "different";
    case v1::OUTPUT_STATE_UNREPEATABLE:
      return "not repeatable";
    case v1::OUTPUT_STATE_ROUNDING:
      return "within rounding";
    default:
      return "identical";
  }
}

Strings RemarksOn(const v1::Comparison& comparison) {
  Strings remarks;
  for (const v1::Side* side : {&comparison.base(), &comparison.candidate()}) {
    if (side->reason().empty()) continue;
    remarks.push_back(
        fmt::format("With {} it {}: {}", side->label(), FailureWords(*side), side->reason()));
  }
  for (const v1::Finding& finding : comparison.findings()) remarks.push_back(finding.text());
  return remarks;
}

const char* FailureWords(const v1::Side& side) {
  if (side.state() == v1::SIDE_STATE_BROKEN) return "is broken";
  if (side.state() == v1::SIDE_STATE_UNSUPPORTED) return "is unsupported";
  return "was not measured";
}

std::string DescribeDifference(const v1::Difference& difference) {
  return fmt::format("{} {} → {}", difference.what(), difference.from(), difference.to());
}

Strings TextsOf(const google::protobuf::RepeatedPtrField<v1::Finding>& findings) {
  Strings texts;
  for (const v1::Finding& finding : findings) texts.push_back(finding.text());
  return texts;
}

std::string JoinedFindings(const v1::KernelComparison& row) {
  return fmt::to_string(fmt::join(TextsOf(row.findings()), "; "));
}

Strings LocalMemoryOfAdded(const v1::KernelComparison& row) {
  if (row.verdict() != v1::VERDICT_ADDED) return {};
  const v1::Resources& resources = row.candidate();
  Strings notes;
  if (resources.stack_bytes() > 0)
    notes.push_back(fmt::format("stack frame {} B", resources.stack_bytes()));
  if (resources.spill_store_bytes() > 0)
    notes.push_back(fmt::format("spill stores {} B", resources.spill_store_bytes()));
  return notes;
}

bool IsForeign(const v1::KernelComparison& row) {
  return row.origin() == v1::CODE_ORIGIN_ELSEWHERE && HasFinding(row, FindingKind::kNoEffect);
}

bool IsNotable(const v1::KernelComparison& row) {
  return IsRegression(row.verdict()) || row.verdict() == v1::VERDICT_FASTER ||
         row.risk() == v1::RISK_HIGH || HasFinding(row, FindingKind::kOverBudget) ||
         HasFinding(row, FindingKind::kWrongOutput) || HasFinding(row, FindingKind::kOutputDiffers);
}

std::string ValueCell(const v1::KernelComparison& row) {
  return row.has_metric() ? MetricCell(row.metric()) : SecondsCell(SecondsPerLaunch(row));
}

}  // namespace warpwatch
