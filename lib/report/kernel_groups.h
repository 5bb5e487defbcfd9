// Orders the rows of several comparisons, and groups the instances of each template.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "lib/report/kernel_labels.h"
#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

using ComparisonSet = std::vector<const v1::Comparison*>;

// The comparisons of each pair of base and candidate, in the order of their first comparisons.
std::vector<ComparisonSet> ByCandidate(
    const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons);

struct ReportRow {
  const v1::Comparison* comparison;
  const v1::KernelComparison* kernel;
};

std::vector<ReportRow> AllRowsOf(const ComparisonSet& comparisons);

// As IsWorse, but a high risk comes before every other row that was not timed.
void SortRows(std::vector<ReportRow>& rows);

KernelLabels LabelsOf(const std::vector<ReportRow>& rows);

// The rows of one template's instances, for any arch and benchmark.
struct KernelGroup {
  // The first of the rows.
  ReportRow first;
  std::set<std::string> names;
};

// The groups are in the order of their first rows.
std::vector<KernelGroup> GroupByTemplate(const std::vector<ReportRow>& rows);

std::size_t CountKernels(const std::vector<KernelGroup>& groups);

// The label of its only kernel, or "scan<…> ×12".
std::string LabelOf(const KernelGroup& group, const KernelLabels& labels, std::size_t max_width);

}  // namespace warpwatch
