#include "lib/compare/selection.h"

#include "lib/codegen/kernel_name.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

void KeepUncompared(const std::string& text, v1::Comparison& comparison) {
  for (v1::Uncompared& group : std::exchange(*comparison.mutable_uncompared(), {})) {
    for (const std::string& name : std::exchange(*group.mutable_kernels(), {})) {
      if (NameHas(name, text)) group.add_kernels(name);
    }
    if (!group.kernels().empty()) *comparison.add_uncompared() = std::move(group);
  }
}

}  // namespace

bool NameHas(const std::string& name, const std::string& text) {
  return Lower(name).find(Lower(text)) != std::string::npos;
}

bool NameHas(const v1::KernelComparison& row, const std::string& text) {
  return NameHas(row.name(), text) || NameHas(row.base_name(), text);
}

absl::Status KeepKernels(const std::string& text, const std::string& subject,
                         v1::GetReportResponse& report) {
  report.clear_candidates();
  Strings names;
  // A matching kernel that has no row, if there is one.
  v1::Uncompared without_row;
  for (v1::Comparison& comparison : std::exchange(*report.mutable_comparisons(), {})) {
    for (v1::KernelComparison& kernel : std::exchange(*comparison.mutable_kernels(), {})) {
      names.push_back(ShortName(kernel.name()));
      if (NameHas(kernel, text)) *comparison.add_kernels() = std::move(kernel);
    }
    KeepUncompared(text, comparison);
    if (!comparison.uncompared().empty()) without_row = comparison.uncompared(0);
    if (!comparison.kernels().empty()) *report.add_comparisons() = std::move(comparison);
  }
  if (!report.comparisons().empty()) return absl::OkStatus();
  if (!without_row.kernels().empty()) {
    return BadInput("{} did not compare {}, a kernel that {}", subject,
                    ShortName(without_row.kernels(0)), without_row.text());
  }
  if (names.empty()) return BadInput("{} has no kernels so far", subject);
  return BadInput("{} has no kernel with \"{}\" in its name{}", subject, text,
                  Suggestion(text, names));
}

}  // namespace warpwatch
