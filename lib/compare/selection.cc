#include "lib/compare/selection.h"

#include "lib/codegen/kernel_name.h"
#include "lib/text/text.h"

namespace warpwatch {

bool NameHas(const std::string& name, const std::string& text) {
  return Lower(name).find(Lower(text)) != std::string::npos;
}

bool NameHas(const v1::KernelComparison& row, const std::string& text) {
  return NameHas(row.name(), text) || NameHas(row.base_name(), text);
}

absl::Status KeepKernels(const std::string& text, const std::string& subject,
                         v1::GetReportResponse& report) {
  Strings names;
  for (v1::Comparison& comparison : std::exchange(*report.mutable_comparisons(), {})) {
    for (v1::KernelComparison& kernel : std::exchange(*comparison.mutable_kernels(), {})) {
      names.push_back(ShortName(kernel.name()));
      if (NameHas(kernel, text)) *comparison.add_kernels() = std::move(kernel);
    }
    if (!comparison.kernels().empty()) *report.add_comparisons() = std::move(comparison);
  }
  if (!report.comparisons().empty()) return absl::OkStatus();
  if (names.empty()) return BadInput("{} has no kernels so far", subject);
  return BadInput("{} has no kernel with \"{}\" in its name; did you mean {}?", subject, text,
                  Nearest(text, names));
}

}  // namespace warpwatch
