#include "lib/compare/compiled_files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/compare.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/findings.h"
#include "lib/compare/verdict.h"
#include "lib/text/text.h"
#include "lib/variants/differences.h"

namespace warpwatch {
namespace {

// A log that names no arch goes with any, and "sm_90a" with "sm_90" if the other has no such code.
bool GoTogether(const std::string& from, const KernelsByArch& base, const std::string& to,
                const KernelsByArch& candidate) {
  if (candidate.contains(from) || base.contains(to)) return from == to;
  return from.empty() || to.empty() || from + "a" == to || from == to + "a";
}

std::string ArchsOf(const CompiledFile& file) {
  Strings archs;
  for (const auto& entry : file.builds) archs.push_back(entry.first);
  return fmt::format("{} is for {}", file.label, fmt::join(archs, ", "));
}

std::string ExampleOf(const CompiledFile& file, const std::string& arch) {
  return fmt::format("{} has {:.70}{}", file.label,
                     ReadableName(file.builds.at(arch).kernels(0).mangled_name()),
                     file.builds.size() > 1 ? " for " + arch : "");
}

v1::Comparison CompareArch(const CompiledFile& base, const std::string& from,
                           const CompiledFile& candidate, const std::string& to) {
  v1::BuildSpec spec;
  spec.set_arch(to.empty() ? from : to);
  const auto evidence = [&](const CompiledFile& file, const std::string& arch) {
    Evidence made{.spec = &spec, .build = &file.builds.at(arch)};
    made.side.set_label(file.label);
    made.side.set_state(v1::SIDE_STATE_COMPILED);
    return made;
  };
  const Evidence second = evidence(candidate, to);
  v1::Comparison comparison = Compare(evidence(base, from), &second, {});
  if (from != to && !from.empty() && !to.empty())
    *comparison.add_differences() = MakeDifference("arch", from, to);
  const auto& rows = comparison.kernels();
  if (const auto gone =
          std::ranges::count(rows, v1::VERDICT_REMOVED, &v1::KernelComparison::verdict);
      gone > 0)
    AddFinding(comparison, FindingKind::kMissingKernels,
               "{} lacks {}; see that its build succeeded and that it is whole", candidate.label,
               Count(gone, "kernel"));
  const auto unchecked = [](const auto& row) {
    return row.has_base() && row.candidate().registers() > row.base().registers() &&
           !row.candidate().has_occupancy();
  };
  if (std::ranges::any_of(rows, unchecked))
    AddFinding(comparison, FindingKind::kNoOccupancy,
               "registers grew, and occupancy could not be checked: {}",
               spec.arch().empty() ? "no arch is named" : "it is not known for " + spec.arch());
  return comparison;
}

}  // namespace

absl::StatusOr<v1::GetReportResponse> CompareCompiledFiles(const CompiledFile& base,
                                                           const CompiledFile& candidate) {
  v1::GetReportResponse report;
  std::array<std::set<std::string>, 2> paired;
  for (const auto& [from, ours] : base.builds) {
    for (const auto& [to, theirs] : candidate.builds) {
      if (!GoTogether(from, base.builds, to, candidate.builds)) continue;
      *report.add_comparisons() = CompareArch(base, from, candidate, to);
      paired[0].insert(from);
      paired[1].insert(to);
    }
  }
  if (report.comparisons().empty()) {
    return BadInput("the files have no arch in common: {}, and {}; build both with the same -arch",
                    ArchsOf(base), ArchsOf(candidate));
  }
  if (std::ranges::none_of(report.comparisons(), [](const v1::Comparison& comparison) {
        return std::ranges::any_of(comparison.kernels(), [](const auto& row) {
          return row.has_base() && row.has_candidate();
        });
      })) {
    return BadInput("the files have no kernel in common: {}, and {}",
                    ExampleOf(base, *paired[0].begin()), ExampleOf(candidate, *paired[1].begin()));
  }
  for (const int side : {0, 1}) {
    const CompiledFile& file = side == 0 ? base : candidate;
    for (const auto& [arch, build] : file.builds) {
      if (paired[side].contains(arch)) continue;
      report.add_notes(fmt::format("Not compared: {} for {}, which only {} has.",
                                   Count(build.kernels_size(), "kernel"),
                                   arch.empty() ? "no named arch" : arch, file.label));
    }
  }
  SortWorstFirst(*report.mutable_comparisons());
  return report;
}

}  // namespace warpwatch
