#include "lib/compare/compiled_files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/compare.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "lib/text/text.h"
#include "lib/variants/differences.h"

namespace warpwatch {
namespace {

// Whether the base's arch `from` is compared with the candidate's arch `to`. An exact match is
// preferred. Failing that, "sm_90a" matches "sm_90", and a log that names no arch matches any arch.
bool ArchsMatch(const std::string& from, const KernelsByArch& base, const std::string& to,
                const KernelsByArch& candidate) {
  if (candidate.contains(from) || base.contains(to)) return from == to;
  const auto is_special_form = [](const std::string& arch, const std::string& plain) {
    return arch == plain + "a" || arch == plain + "f";
  };
  return from.empty() || to.empty() || is_special_form(from, to) || is_special_form(to, from);
}

std::string ArchsOf(const CompiledFile& file) {
  Strings archs;
  for (const auto& entry : file.builds) archs.push_back(entry.first);
  return fmt::format("{} is for {}", file.label, fmt::join(archs, ", "));
}

std::string ExampleKernelOf(const CompiledFile& file, const std::string& arch) {
  return fmt::format("{} has {:.70}{}", file.label,
                     ReadableName(file.builds.at(arch).kernels(0).mangled_name()),
                     file.builds.size() > 1 ? " for " + arch : "");
}

v1::Comparison CompareArch(const CompiledFile& base, const std::string& from,
                           const CompiledFile& candidate, const std::string& to) {
  v1::BuildSpec spec;
  spec.set_arch(to.empty() ? from : to);
  const auto evidence = [&](const CompiledFile& file, const std::string& arch) {
    Evidence result{.spec = &spec, .build = &file.builds.at(arch)};
    result.side.set_label(file.label);
    result.side.set_state(v1::SIDE_STATE_COMPILED);
    return result;
  };
  const Evidence second = evidence(candidate, to);
  v1::Comparison comparison = Compare(evidence(base, from), &second, {});
  if (from != to && !from.empty() && !to.empty())
    *comparison.add_differences() = MakeDifference("arch", from, to);
  const auto& rows = comparison.kernels();
  const auto removed =
      std::ranges::count(rows, v1::VERDICT_REMOVED, &v1::KernelComparison::verdict);
  if (removed > 0) {
    AddFinding(comparison, FindingKind::kMissingKernels,
               "{} lacks {}; check that its build succeeded and that the file is complete",
               candidate.label, Count(removed, "kernel"));
  }
  const auto occupancy_is_unchecked = [](const v1::KernelComparison& row) {
    return row.has_base() && row.candidate().registers() > row.base().registers() &&
           !row.candidate().has_occupancy();
  };
  if (std::ranges::any_of(rows, occupancy_is_unchecked)) {
    AddFinding(comparison, FindingKind::kNoOccupancy,
               "registers grew, and occupancy could not be checked: {}",
               spec.arch().empty() ? "no arch is named" : "it is not known for " + spec.arch());
  }
  return comparison;
}

bool HasCommonKernel(const v1::Comparison& comparison) {
  return std::ranges::any_of(comparison.kernels(), [](const v1::KernelComparison& row) {
    return row.has_base() && row.has_candidate();
  });
}

void NoteUnmatchedArchs(const CompiledFile& file, const std::set<std::string>& matched,
                        v1::GetReportResponse& report) {
  for (const auto& [arch, build] : file.builds) {
    if (matched.contains(arch)) continue;
    report.add_notes(fmt::format("Not compared: {} for {}, which only {} has.",
                                 Count(build.kernels_size(), "kernel"),
                                 arch.empty() ? "no named arch" : arch, file.label));
  }
}

}  // namespace

absl::StatusOr<v1::GetReportResponse> CompareCompiledFiles(const CompiledFile& base,
                                                           const CompiledFile& candidate) {
  v1::GetReportResponse report;
  std::set<std::string> base_archs;
  std::set<std::string> candidate_archs;
  for (const auto& [from, base_build] : base.builds) {
    for (const auto& [to, candidate_build] : candidate.builds) {
      if (!ArchsMatch(from, base.builds, to, candidate.builds)) continue;
      *report.add_comparisons() = CompareArch(base, from, candidate, to);
      base_archs.insert(from);
      candidate_archs.insert(to);
    }
  }
  if (report.comparisons().empty()) {
    return BadInput("the files have no arch in common: {}, and {}; build both with the same -arch",
                    ArchsOf(base), ArchsOf(candidate));
  }
  if (std::ranges::none_of(report.comparisons(), HasCommonKernel)) {
    return BadInput("the files have no kernel in common: {}, and {}",
                    ExampleKernelOf(base, *base_archs.begin()),
                    ExampleKernelOf(candidate, *candidate_archs.begin()));
  }
  NoteUnmatchedArchs(base, base_archs, report);
  NoteUnmatchedArchs(candidate, candidate_archs, report);
  SortWorstFirst(*report.mutable_comparisons());
  return report;
}

}  // namespace warpwatch
