#include "lib/report/kernel_groups.h"

#include <algorithm>

#include "lib/compare/risk.h"
#include "lib/compare/verdict.h"
#include "lib/report/table.h"

namespace warpwatch {
namespace {

// A kernel with a finding that puts it at risk comes before one with only an estimate.
std::pair<bool, double> HighRiskOrder(const v1::KernelComparison& row) {
  return {row.verdict() == v1::VERDICT_AT_RISK, EstimatedRatio(row.base(), row.candidate())};
}

}  // namespace

std::vector<ComparisonSet> ByCandidate(
    const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons) {
  std::vector<ComparisonSet> sets;
  std::map<Strings, std::size_t> positions;
  for (const v1::Comparison& comparison : comparisons) {
    const Strings key = {comparison.base().label(), comparison.candidate().label()};
    if (positions.emplace(key, sets.size()).second) sets.emplace_back();
    sets[positions[key]].push_back(&comparison);
  }
  return sets;
}

std::vector<ReportRow> AllRowsOf(const ComparisonSet& comparisons) {
  std::vector<ReportRow> rows;
  for (const v1::Comparison* comparison : comparisons) {
    for (const v1::KernelComparison& kernel : comparison->kernels())
      rows.push_back({comparison, &kernel});
  }
  return rows;
}

void SortRows(std::vector<ReportRow>& rows) {
  const auto comes_first = [](const v1::KernelComparison& row) {
    return Rank(row.verdict()) < Rank(v1::VERDICT_AT_RISK) || row.risk() == v1::RISK_HIGH;
  };
  std::ranges::stable_sort(rows, [&](ReportRow a, ReportRow b) {
    if (comes_first(*a.kernel) != comes_first(*b.kernel)) return comes_first(*a.kernel);
    if (a.kernel->risk() == v1::RISK_HIGH && b.kernel->risk() == v1::RISK_HIGH)
      return HighRiskOrder(*a.kernel) > HighRiskOrder(*b.kernel);
    return IsWorse(*a.kernel, *b.kernel);
  });
}

KernelLabels LabelsOf(const std::vector<ReportRow>& rows) {
  std::set<std::string_view> names;
  KernelLabels labels;
  for (const ReportRow& row : rows) {
    if (names.insert(row.kernel->name()).second) labels.Add(row.kernel->name());
  }
  return labels;
}

std::vector<KernelGroup> GroupByTemplate(const std::vector<ReportRow>& rows) {
  std::vector<KernelGroup> groups;
  std::map<std::string, std::size_t> positions;
  for (const ReportRow& row : rows) {
    const std::string& name = row.kernel->name();
    // Metrics of one name in two benchmarks have nothing to do with each other.
    const std::string key =
        row.kernel->has_metric() ? name + " in " + row.comparison->benchmark() : TemplateName(name);
    const auto [position, is_new] = positions.emplace(key, groups.size());
    if (is_new) groups.push_back({row});
    groups[position->second].names.insert(name);
  }
  return groups;
}

std::size_t CountKernels(const std::vector<KernelGroup>& groups) {
  std::size_t count = 0;
  for (const KernelGroup& group : groups) count += group.names.size();
  return count;
}

std::string LabelOf(const KernelGroup& group, const KernelLabels& labels, std::size_t max_width) {
  const v1::KernelComparison& first = *group.first.kernel;
  if (first.has_metric()) return first.name();
  if (group.names.size() == 1) return labels.Of(first.name(), max_width);
  const std::string name = TemplateName(first.name());
  const bool is_template = first.name().find(name + "<") != std::string::npos;
  return fmt::format("{}{} ×{}", name, is_template ? "<…>" : "", group.names.size());
}

}  // namespace warpwatch
