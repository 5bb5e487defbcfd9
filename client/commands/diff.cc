#include <fmt/ranges.h>
#include <unistd.h>

#include "client/commands/command.h"
#include "client/console/console.h"
#include "client/diff/operand.h"
#include "client/job/outcome.h"
#include "lib/codegen/arch.h"
#include "lib/codegen/code_diff.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/selection.h"
#include "lib/compare/timing.h"
#include "lib/compare/verdict.h"
#include "lib/report/kernel_details.h"
#include "lib/report/summary.h"
#include "lib/report/table.h"
#include "lib/report/terminal.h"

namespace warpwatch {
namespace {

absl::StatusOr<v1::GetReportResponse> CompareOperands(const Operand& base, const Operand& candidate,
                                                      double threshold) {
  if (base.compiled && candidate.compiled)
    return CompareCompiledFiles(*base.compiled, *candidate.compiled);
  if (base.compiled || candidate.compiled) {
    const Operand& timed = base.results ? base : candidate;
    const Operand& compiled = base.compiled ? base : candidate;
    return BadInput("{} has times and {} has compiled kernels, which cannot be compared",
                    timed.results->label, compiled.compiled->label);
  }
  return CompareResultsByGpu(*base.results, *candidate.results, threshold);
}

void AddCodeDiffs(const Operand& base, const Operand& candidate, v1::GetReportResponse& report) {
  absl::Status status;
  for (v1::Comparison& comparison : *report.mutable_comparisons()) {
    std::set<std::string> names;
    for (const v1::KernelComparison& row : comparison.kernels())
      names.insert({row.name(), BaseNameOf(row)});
    std::map<std::string, v1::KernelListing> before, after;
    status.Update(base.ReadListings(names, comparison.arch(), before));
    status.Update(candidate.ReadListings(names, comparison.arch(), after));
    for (v1::KernelComparison& row : *comparison.mutable_kernels()) {
      for (v1::CodeDiff& diff : DiffCode(before[BaseNameOf(row)], after[row.name()]))
        *row.add_code() = std::move(diff);
    }
  }
  if (!status.ok()) report.add_notes(ValidText(Message(status)));
}

class Diff {
 public:
  void Declare(Options& options) {
    options.Add("OLD", "", old_, "The base: a build log, binary, package, result file or folder");
    options.Add("NEW", "", new_, "The candidate, of the same kind as OLD");
    options.Add("--kernel", "TEXT", kernel_,
                "Show details and the code diff of kernels whose name contains TEXT");
    options.Add("--arch", "ARCHS", archs_, ',', "Compare only these architectures, such as sm_90");
    options.Add("--all", all_, "List every kernel, including unchanged ones");
    options.Add("--threshold", "PERCENT", threshold_,
                "The smallest change in time that matters (default 1%)");
    options.Add("--fail-on", "VERDICTS", fail_on_, ',',
                "Verdicts, high-risk, dropped-arch, none (default: slower,broken,at-risk)");
    options.SetExamples(
        "  warpwatch diff old.log new.log          # from nvcc -Xptxas -v … 2>&1\n"
        "  warpwatch diff old/solver new/solver --kernel y_solve\n"
        "  warpwatch diff old.whl new.whl --arch sm_90\n"
        "  warpwatch diff runs-12.4/ runs-12.6/    # NVBench or Google Benchmark JSON");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    ASSIGN_OR_RETURN(const FailOn fail_on, ParseFailOn(fail_on_));
    const std::optional<double> threshold =
        threshold_.empty() ? ThresholdOf({}) : ParsePercent(threshold_);
    if (!threshold) return BadInput("--threshold must be a positive percentage, such as 2%");
    Strings archs;
    for (const std::string& word : Trimmed(archs_)) {
      const std::optional<Arch> arch = Arch::Parse(word);
      if (!arch) return BadInput("\"{}\" is not an architecture, such as sm_90", word);
      archs.push_back(arch->Name());
    }
    ASSIGN_OR_RETURN(Operand base, Operand::Load(old_));
    RETURN_IF_ERROR(base.KeepArchs(archs));
    ASSIGN_OR_RETURN(Operand candidate, Operand::Load(new_));
    RETURN_IF_ERROR(candidate.KeepArchs(archs));
    for (const std::string& arch : archs) {
      if (!base.HasArch(arch) && !candidate.HasArch(arch))
        return BadInput("neither file has machine code for {}", arch);
    }
    SetLiveLine("Comparing");
    ASSIGN_OR_RETURN(v1::GetReportResponse report, CompareOperands(base, candidate, *threshold));
    if (!kernel_.empty()) {
      RETURN_IF_ERROR(KeepKernels(kernel_, /*subject=*/"the pair", report));
      for (v1::Comparison& comparison : *report.mutable_comparisons()) {
        if (!HasFinding(comparison, FindingKind::kFailedBuild))
          comparison.set_verdict(comparison.kernels(0).verdict());
      }
      if (!base.binaries.empty() && !candidate.binaries.empty())
        AddCodeDiffs(base, candidate, report);
    }
    const bool coloured = WantsColour(STDOUT_FILENO);
    std::string text;
    if (kernel_.empty()) {
      AddSummaries(report);
      for (v1::CandidateSummary& summary : *report.mutable_candidates()) {
        if (!archs.empty())
          *summary.mutable_next_command() += fmt::format(" --arch {}", fmt::join(archs, ","));
      }
      text = SummariesText(report, coloured) +
             RenderComparisons(report.comparisons(), {coloured, all_});
    } else {
      text = RenderKernelDetails(report.comparisons(), coloured);
    }
    for (const std::string& note : report.notes()) text += Wrap(note, 0);
    SetLiveLine("");
    RETURN_IF_ERROR(invocation.PrintReport(report, text, fail_on));
    if (base.compiled && !base.compiled->facts.build_error.empty())
      return BadInput("{} is of a build that failed, so it may lack kernels", base.compiled->label);
    const Outcome outcome = OutcomeOf(report, fail_on);
    if (!outcome.reason.empty()) Tell("warpwatch: {}", outcome.reason);
    return outcome.status;
  }

 private:
  std::string old_, new_, kernel_, threshold_;
  Strings archs_, fail_on_;
  bool all_ = false;
};

}  // namespace

CliCommand DiffCommand(Options& parent) {
  return MakeCommand<Diff>(
      parent.AddCommand("diff", "Compare two logs, binaries or result files without a farm"),
      kReportFormats);
}

}  // namespace warpwatch
