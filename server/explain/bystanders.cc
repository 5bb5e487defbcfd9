#include "server/explain/bystanders.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

// Labels are numbered through the whole module, so they change with the other kernels.
std::string WithoutLabelNumbers(std::string instruction) {
  static const LazyRE2 kLabel = {R"(\.L_x_\d+)"};
  RE2::GlobalReplace(&instruction, *kLabel, ".L");
  return instruction;
}

// No value if there is no SASS. Registers count, since a wrong allocation is a miscompilation too.
std::optional<bool> HasSameInstructions(const v1::Explanation& explanation) {
  const auto sass = std::ranges::find(explanation.code(), "SASS", &v1::CodeDiff::language);
  if (sass == explanation.code().end()) return std::nullopt;
  return std::ranges::all_of(sass->lines(), [](const v1::DiffLine& line) {
    return WithoutLabelNumbers(line.base().text()) == WithoutLabelNumbers(line.candidate().text());
  });
}

}  // namespace

void RemoveBystanders(v1::GetInvestigationResponse& report) {
  std::set<std::uint32_t> inquiries_with_suspect;
  for (const v1::Explanation& explanation : report.kernels()) {
    if (explanation.verdict() == v1::VERDICT_BROKEN && HasSameInstructions(explanation) == false)
      inquiries_with_suspect.insert(explanation.inquiry());
  }
  std::set<std::string> bystanders;
  for (v1::Explanation& explanation : std::exchange(*report.mutable_kernels(), {})) {
    const bool only_ran = inquiries_with_suspect.contains(explanation.inquiry()) &&
                          HasFinding(explanation, FindingKind::kBroken) &&
                          HasSameInstructions(explanation) == true;
    if (only_ran) {
      bystanders.insert(ShortName(explanation.name()));
    } else {
      *report.add_kernels() = std::move(explanation);
    }
  }
  if (bystanders.empty()) return;
  report.add_notes(fmt::format("Not blamed, since the instructions are the same on both sides: {}.",
                               fmt::join(bystanders, ", ")));
}

}  // namespace warpwatch
