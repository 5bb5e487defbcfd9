#include "server/explain/investigate.h"

#include <algorithm>
#include <deque>

#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "server/explain/bystanders.h"
#include "server/explain/code.h"
#include "server/explain/summary.h"
#include "server/explain/workarounds.h"

namespace warpwatch {
namespace {

double GpuSecondsOf(std::span<const EndedStep> steps) {
  double seconds = 0;
  for (const EndedStep& ended : steps) {
    for (const auto& [number, task] : ended.job.tasks) {
      for (const v1::ProcessRecord& process : task.result.run().processes())
        seconds += process.wall_seconds();
    }
  }
  return seconds;
}

v1::Explanation Explain(Lab& lab, int subject) {
  Symptom symptom(lab, subject);
  const v1::KernelComparison& row = symptom.row();
  const v1::Comparison& comparison = lab.inquiry().comparison();
  v1::Explanation explanation;
  explanation.set_name(row.name());
  explanation.set_benchmark(comparison.benchmark());
  explanation.set_arch(comparison.arch());
  explanation.set_gpu(comparison.gpu());
  explanation.set_verdict(row.verdict());
  if (row.has_ratio()) explanation.set_ratio(row.ratio());
  explanation.set_base(comparison.base().label());
  explanation.set_candidate(comparison.candidate().label());
  *explanation.mutable_findings() = row.findings();
  // A finding about the benchmark, such as a debug build or a shared GPU, may be the real cause.
  for (const v1::Finding& finding : comparison.findings()) {
    if (KindOf(finding) != FindingKind::kInconclusive && KindOf(finding) != FindingKind::kRewritten)
      *explanation.add_findings() = finding;
  }
  // An explanation has no summary while it waits for results.
  std::optional<Cause> cause = Cause();
  if (IsRegression(row.verdict()) && !lab.investigation().code_only())
    cause = FindCause(symptom, explanation);
  if (!cause) return explanation;
  if (cause->axis != nullptr && !FindWorkarounds(symptom, *cause, explanation)) return explanation;
  explanation.set_summary(Summarise(symptom, *cause, explanation));
  return explanation;
}

}  // namespace

Turn Investigate(const v1::Case& investigation, std::span<const EndedStep> steps) {
  Turn turn;
  v1::GetInvestigationResponse& report = turn.report;
  report.set_gpu_seconds(GpuSecondsOf(steps));
  *report.mutable_notes() = investigation.notes();
  const double seconds_left = investigation.budget_seconds() - report.gpu_seconds();
  std::deque<Lab> labs;
  std::vector<ListedCode> code;
  bool wants_gpu = false;
  for (int i = 0; i < investigation.inquiries_size(); ++i) {
    Lab& lab = labs.emplace_back(investigation, i, steps, seconds_left);
    code.emplace_back(lab);
    for (const int subject : lab.inquiry().subjects()) {
      v1::Explanation& explanation = *report.add_kernels();
      explanation = Explain(lab, subject);
      explanation.set_inquiry(i);
    }
    // Runs are started one at a time, the worst inquiry's first, so that it gets the budget first.
    for (WantedStep& step : lab.Wanted()) {
      const bool is_run = step.step.care() != v1::CARE_BUILD;
      if (is_run && wants_gpu) continue;
      wants_gpu |= is_run;
      turn.wanted.push_back(std::move(step));
    }
  }
  if (!turn.wanted.empty()) return turn;
  for (v1::Explanation& explanation : *report.mutable_kernels())
    code[explanation.inquiry()].AddTo(explanation);
  RemoveBystanders(report);
  if (std::ranges::any_of(labs, &Lab::ran_out)) {
    report.add_notes(
        fmt::format("The budget of {} was spent before all was tried; --budget raises it.",
                    absl::FormatDuration(absl::Seconds(investigation.budget_seconds()))));
  }
  return turn;
}

}  // namespace warpwatch
