#include "lib/compare/device_functions.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "lib/compare/local_memory_findings.h"
#include "lib/compare/risk.h"
#include "lib/compare/verdict.h"

namespace warpwatch {
namespace {

using Frames = std::vector<v1::Resources>;

// The function's frames for the arch or, if it has none, those of no named arch. An empty `arch`
// selects all. The largest comes first.
Frames FramesOf(const DeviceFunction& function, const std::string& arch) {
  const bool is_named = function.frames.contains(arch) && !arch.empty();
  Frames frames;
  for (const auto& [named_arch, of_arch] : function.frames) {
    if (is_named ? named_arch == arch : named_arch.empty() || arch.empty())
      frames.insert(frames.end(), of_arch.begin(), of_arch.end());
  }
  std::ranges::sort(frames, std::greater(), [](const v1::Resources& frame) {
    return std::pair(frame.spill_store_bytes(), frame.stack_bytes());
  });
  return frames;
}

// A function that was compiled several times is paired by size, and has one row at most. One that
// the base lacks was probably inlined there, and counts only if it spills.
void AddRowIfWorse(const std::string& name, const Frames& before, const Frames& after,
                   v1::Comparison& comparison) {
  for (std::size_t i = 0; i < after.size(); ++i) {
    v1::KernelComparison row;
    row.set_name(name);
    row.set_arch(comparison.arch());
    *row.mutable_candidate() = after[i];
    if (!before.empty()) {
      *row.mutable_base() = before[before.size() == after.size() ? i : 0];
    } else if (after[i].spill_store_bytes() > 0) {
      row.mutable_base()->set_spill_store_bytes(0);
    }
    CompareLocalMemory(row);
    row.set_verdict(CompileOnlyVerdict(row));
    if (row.verdict() != v1::VERDICT_AT_RISK) continue;
    GradeRisk(row);
    comparison.set_verdict(WorseOf(comparison.verdict(), row.verdict()));
    *comparison.add_kernels() = std::move(row);
    return;
  }
}

}  // namespace

void AddFunctionsWithoutCaller(const FileFacts& base, const FileFacts& candidate,
                               const std::vector<ArchMatch>& matches,
                               v1::GetReportResponse& report) {
  const DeviceFunction absent;
  for (const auto& [name, after] : candidate.functions) {
    // Only the log of ptxas lists every function, so against any other base none is known to be
    // new.
    if (!base.functions.contains(name) && !base.reporters.contains(Reporter::kPtxas)) continue;
    const DeviceFunction& before = base.functions.contains(name) ? base.functions.at(name) : absent;
    const bool arch_is_unclear = matches.size() > 1 && after.frames.contains("");
    if (arch_is_unclear && after.archs_with_caller.empty()) {
      AddRowIfWorse(name + " [device function, for an arch that the log does not name]",
                    FramesOf(before, ""), FramesOf(after, ""), *report.mutable_comparisons(0));
      continue;
    }
    for (int i = 0; const ArchMatch& match : matches) {
      v1::Comparison& comparison = *report.mutable_comparisons(i++);
      if (after.archs_with_caller.contains(match.to)) continue;
      AddRowIfWorse(name + " [device function]", FramesOf(before, match.from),
                    FramesOf(after, match.to), comparison);
    }
  }
  for (v1::Comparison& comparison : *report.mutable_comparisons())
    SortWorstFirst(*comparison.mutable_kernels());
}

}  // namespace warpwatch
