#include "lib/compare/compiled_files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "lib/codegen/arch.h"
#include "lib/codegen/kernel_name.h"
#include "lib/compare/compare.h"
#include "lib/compare/device_functions.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/uncompared.h"
#include "lib/compare/verdict.h"
#include "lib/text/text.h"
#include "lib/variants/differences.h"

namespace warpwatch {
namespace {

// Whether one arch is the "a" or "f" form of the other.
bool AreForms(const std::string& a, const std::string& b) {
  return a == b + "a" || a == b + "f" || b == a + "a" || b == a + "f";
}

// Whether the base's arch `from` is compared with the candidate's arch `to`. An exact match is
// preferred. Failing that, "sm_90a" matches "sm_90", and a log that names no arch matches any arch.
bool ArchsMatch(const std::string& from, const KernelsByArch& base, const std::string& to,
                const KernelsByArch& candidate) {
  if (candidate.contains(from) || base.contains(to)) return from == to;
  return from.empty() || to.empty() || AreForms(from, to);
}

std::set<std::string> MangledNamesIn(const v1::BuildResult& build) {
  std::set<std::string> names;
  for (const v1::CompiledKernel& kernel : build.kernels()) names.insert(kernel.mangled_name());
  return names;
}

// Merges `lone`, whose arch the other file lacks, into `shared`, which is for another form of it.
// Of two versions of a kernel, the driver takes the one for the special form.
void MergeForms(const std::set<std::string>& wanted, bool lone_is_special, v1::BuildResult& lone,
                v1::BuildResult& shared) {
  const std::set<std::string> present = MangledNamesIn(shared);
  std::set<std::string> moved;
  for (const std::string& name : MangledNamesIn(lone)) {
    if (wanted.contains(name) && (lone_is_special || !present.contains(name))) moved.insert(name);
  }
  google::protobuf::RepeatedPtrField<v1::CompiledKernel> merged, staying;
  for (v1::CompiledKernel& kernel : *shared.mutable_kernels()) {
    if (!moved.contains(kernel.mangled_name())) *merged.Add() = std::move(kernel);
  }
  for (v1::CompiledKernel& kernel : *lone.mutable_kernels()) {
    // Every GPU that runs sm_90 runs sm_90a. Later archs have GPUs that need the plain form.
    const bool is_never_run = kernel.arch() == "sm_90" && present.contains(kernel.mangled_name());
    if (!is_never_run)
      *(moved.contains(kernel.mangled_name()) ? merged : staying).Add() = std::move(kernel);
  }
  shared.mutable_kernels()->Swap(&merged);
  lone.mutable_kernels()->Swap(&staying);
}

// A library may move some kernels from sm_90 to sm_90a, or back. Such a kernel is filed under the
// arch that `other` has it for, so that it is compared.
void RefileMovedKernels(const KernelsByArch& other, KernelsByArch& builds) {
  for (auto& [arch, build] : builds) {
    if (other.contains(arch)) continue;
    for (auto& [shared_arch, shared] : builds) {
      if (other.contains(shared_arch) && AreForms(arch, shared_arch))
        MergeForms(MangledNamesIn(other.at(shared_arch)), arch > shared_arch, build, shared);
    }
  }
  std::erase_if(builds, [](const auto& entry) { return entry.second.kernels().empty(); });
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

bool HasOnly(Reporter reporter, const CompiledFile& file) {
  return file.facts.reporters == std::set{reporter};
}

// Without -v, ptxas warns only of the kernels that spill. The kernels of `other` that `warned`
// lacks therefore have no spills.
void AddKernelsWithoutSpills(const v1::BuildResult& other, v1::BuildResult& warned) {
  std::set<std::string> names;
  for (const v1::CompiledKernel& kernel : warned.kernels())
    names.insert(ReadableName(kernel.mangled_name()));
  for (const v1::CompiledKernel& kernel : other.kernels()) {
    if (names.contains(ReadableName(kernel.mangled_name()))) continue;
    v1::CompiledKernel& added = *warned.add_kernels();
    added.set_mangled_name(kernel.mangled_name());
    added.set_source(kernel.source());
    added.mutable_resources()->set_spill_store_bytes(0);
    added.mutable_resources()->set_spill_load_bytes(0);
  }
}

// The file's kernels for `arch`, with what its log leaves unsaid taken from the other file's.
v1::BuildResult CompletedBuild(const CompiledFile& file, const std::string& arch,
                               const v1::BuildResult& other) {
  v1::BuildResult build = file.builds.at(arch);
  if (arch.empty() && file.facts.reporters.size() == 1) {
    // The reserved shared memory can be subtracted only once the arch is known.
    for (v1::CompiledKernel& kernel : *build.mutable_kernels()) {
      v1::Resources& resources = *kernel.mutable_resources();
      if (!resources.has_shared_bytes()) continue;
      resources.set_shared_bytes(StaticSharedBytes(
          resources.shared_bytes(), *file.facts.reporters.begin(), other.kernels(0).arch()));
    }
  }
  if (build.kernels_size() == 1 && other.kernels_size() == 1 &&
      build.kernels(0).mangled_name() == kUnnamedKernel) {
    build.mutable_kernels(0)->set_mangled_name(other.kernels(0).mangled_name());
  }
  if (HasOnly(Reporter::kSpillWarning, file)) AddKernelsWithoutSpills(other, build);
  return build;
}

// From sm_90 on, cuobjdump's shared memory includes the system's reserve only for linked code. Its
// text does not say which code that is, so beside relocatable code the figure counts as unknown.
void ForgetSharedMemoryOfCuobjdump(const CompiledFile& file, const std::string& arch,
                                   v1::BuildResult& build) {
  if (!HasOnly(Reporter::kCuobjdump, file) || Arch::Parse(arch).value_or(Arch()).major < 9) return;
  for (v1::CompiledKernel& kernel : *build.mutable_kernels())
    kernel.mutable_resources()->clear_shared_bytes();
}

// Why the file lacks kernels that a complete build would have; empty if nothing says that it does.
std::string FailureOf(const CompiledFile& file, bool lacks_kernels) {
  const bool build_died = lacks_kernels && file.facts.build_error.empty();
  const std::string& error = build_died ? file.facts.process_failure : file.facts.build_error;
  if (!error.empty()) return fmt::format("{} is of a build that failed: {}", file.label, error);
  if (!lacks_kernels || file.facts.unfinished_kernel.empty()) return "";
  return fmt::format("{} is cut short in the report on {}", file.label,
                     ShortName(ReadableName(file.facts.unfinished_kernel)));
}

// The kernels that a failed build never reached were not removed.
void MarkBroken(const std::string& failure, v1::Comparison& comparison) {
  AddFinding(comparison, FindingKind::kFailedBuild, "{}", failure);
  comparison.set_verdict(v1::VERDICT_BROKEN);
  for (v1::KernelComparison& row : *comparison.mutable_kernels()) {
    if (row.verdict() != v1::VERDICT_REMOVED) continue;
    row.set_verdict(v1::VERDICT_BROKEN);
    AddFinding(row, FindingKind::kBroken, "{}", failure);
  }
  SortWorstFirst(*comparison.mutable_kernels());
}

v1::Comparison CompareBuilds(const CompiledFile& base, const std::string& from,
                             const CompiledFile& candidate, const std::string& to) {
  v1::BuildSpec spec;
  spec.set_arch(to.empty() ? from : to);
  v1::BuildResult before = CompletedBuild(base, from, candidate.builds.at(to));
  v1::BuildResult after = CompletedBuild(candidate, to, base.builds.at(from));
  // Only the log of ptxas has notes, so against any other base none of them is known to be new.
  if (!base.facts.reporters.contains(Reporter::kPtxas)) {
    for (v1::CompiledKernel& kernel : *after.mutable_kernels()) kernel.clear_notes();
  }
  if (candidate.facts.has_relocatable_code)
    ForgetSharedMemoryOfCuobjdump(base, spec.arch(), before);
  if (base.facts.has_relocatable_code) ForgetSharedMemoryOfCuobjdump(candidate, spec.arch(), after);
  const auto evidence = [&](const CompiledFile& file, const v1::BuildResult& build) {
    Evidence result{.spec = &spec, .build = &build};
    result.side.set_label(file.label);
    result.side.set_state(v1::SIDE_STATE_COMPILED);
    return result;
  };
  const Evidence second = evidence(candidate, after);
  return Compare(evidence(base, before), &second, {});
}

v1::Comparison CompareArch(const CompiledFile& base, const std::string& from,
                           const CompiledFile& candidate, const std::string& to) {
  v1::Comparison comparison = CompareBuilds(base, from, candidate, to);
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
  if (const std::string failure = FailureOf(base, /*lacks_kernels=*/false); !failure.empty())
    AddFinding(comparison, FindingKind::kFailedBuild, "{}", failure);
  const bool lacks_kernels = removed > 0 || candidate.builds.size() < base.builds.size();
  if (const std::string failure = FailureOf(candidate, lacks_kernels); !failure.empty())
    MarkBroken(failure, comparison);
  const auto occupancy_is_unchecked = [](const v1::KernelComparison& row) {
    return row.base().has_registers() && row.candidate().registers() > row.base().registers() &&
           !row.candidate().has_occupancy();
  };
  if (std::ranges::any_of(rows, occupancy_is_unchecked)) {
    const std::string& arch = comparison.arch();
    AddFinding(comparison, FindingKind::kNoOccupancy,
               "registers grew, and occupancy could not be checked: {}",
               arch.empty() ? "no arch is named" : "it is not known for " + arch);
  }
  return comparison;
}

bool HasCommonKernel(const v1::Comparison& comparison) {
  return std::ranges::any_of(comparison.kernels(), [](const v1::KernelComparison& row) {
    return row.has_base() && row.has_candidate();
  });
}

void AddDroppedArchs(const CompiledFile& base, const std::set<std::string>& matched,
                     const CompiledFile& candidate, v1::GetReportResponse& report) {
  Strings dropped;
  for (const auto& [arch, build] : base.builds) {
    if (!arch.empty() && !matched.contains(arch)) dropped.push_back(arch);
  }
  if (dropped.empty()) return;
  AddFinding(*report.mutable_comparisons(0), FindingKind::kDroppedArch,
             "no machine code for {} in {}", fmt::join(dropped, ", "), candidate.label)
      .set_subject(fmt::to_string(fmt::join(dropped, ", ")));
}

// Counts the file's kernels that no comparison has: those for other archs than the `matched` ones,
// those that are only PTX, and those that the log does not name.
void AddUncomparedOfFile(const CompiledFile& file, const std::set<std::string>& matched,
                         v1::GetReportResponse& report) {
  v1::Comparison& first = *report.mutable_comparisons(0);
  Strings parts;
  for (const auto& [arch, build] : file.builds) {
    if (matched.contains(arch)) continue;
    const std::string target = arch.empty() ? "no named arch" : arch;
    parts.push_back(fmt::format("{} for {}", Count(build.kernels_size(), "kernel"), target));
    v1::Uncompared& group = *first.add_uncompared();
    group = MakeUncompared(UncomparedReason::kOtherArch, {});
    group.set_text(fmt::format("only {} has for {}", file.label, target));
    for (const v1::CompiledKernel& kernel : build.kernels())
      group.add_kernels(ReadableName(kernel.mangled_name()));
  }
  if (!parts.empty())
    report.add_notes(
        fmt::format("Not compared: {}, which only {} has.", fmt::join(parts, ", "), file.label));
  const std::set<std::string> counted = UncomparedKernels(first);
  for (const auto& [name, has_machine_code] : file.facts.has_machine_code) {
    if (!has_machine_code && !counted.contains(ReadableName(name)))
      AddUncompared(MakeUncompared(UncomparedReason::kNoMachineCode, {ReadableName(name)}), first);
  }
  if (file.facts.nameless_kernels == 0) return;
  v1::Uncompared& group = *first.add_uncompared();
  group = MakeUncompared(UncomparedReason::kUnnamed, {});
  group.set_text(fmt::format("{} does not name", file.label));
  for (int i = 0; i < file.facts.nameless_kernels; ++i) group.add_kernels(kUnnamedKernel);
}

}  // namespace

absl::StatusOr<v1::GetReportResponse> CompareCompiledFiles(CompiledFile base,
                                                           CompiledFile candidate) {
  RefileMovedKernels(base.builds, candidate.builds);
  RefileMovedKernels(candidate.builds, base.builds);
  v1::GetReportResponse report;
  std::vector<ArchMatch> matches;
  std::set<std::string> base_archs;
  std::set<std::string> candidate_archs;
  for (const auto& [from, base_build] : base.builds) {
    for (const auto& [to, candidate_build] : candidate.builds) {
      if (!ArchsMatch(from, base.builds, to, candidate.builds)) continue;
      *report.add_comparisons() = CompareArch(base, from, candidate, to);
      matches.push_back({from, to});
      base_archs.insert(from);
      candidate_archs.insert(to);
    }
  }
  const bool has_common_kernel = std::ranges::any_of(report.comparisons(), HasCommonKernel);
  for (const CompiledFile* file : {&candidate, &base}) {
    const std::string failure = FailureOf(*file, /*lacks_kernels=*/true);
    if (!has_common_kernel && !failure.empty()) return BadInput("{}", failure);
  }
  if (report.comparisons().empty()) {
    return BadInput("the files have no arch in common: {}, and {}; build both with the same -arch",
                    ArchsOf(base), ArchsOf(candidate));
  }
  if (!has_common_kernel) {
    return BadInput("the files have no kernel in common: {}, and {}",
                    ExampleKernelOf(base, *base_archs.begin()),
                    ExampleKernelOf(candidate, *candidate_archs.begin()));
  }
  AddFunctionsWithoutCaller(base.facts, candidate.facts, matches, report);
  SortWorstFirst(*report.mutable_comparisons());
  AddDroppedArchs(base, base_archs, candidate, report);
  AddUncomparedOfFile(base, base_archs, report);
  AddUncomparedOfFile(candidate, candidate_archs, report);
  return report;
}

}  // namespace warpwatch
