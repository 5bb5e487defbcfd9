#include "server/explain/investigate.h"

#include <algorithm>
#include <deque>

#include "lib/compare/finding_kinds.h"
#include "lib/compare/risk.h"
#include "lib/compare/verdict.h"
#include "server/explain/bystanders.h"
#include "server/explain/capture.h"
#include "server/explain/code.h"
#include "server/explain/counters.h"
#include "server/explain/summary.h"
#include "server/explain/tuning.h"
#include "server/explain/workarounds.h"

namespace warpwatch {
namespace {

double GpuSecondsOf(const StoredJob& job) {
  double seconds = 0;
  for (const auto& [number, task] : job.tasks) {
    for (const v1::ProcessRecord& process : task.result.run().processes()) {
      if (!process.borrowed()) seconds += process.wall_seconds();
    }
  }
  return seconds;
}

void AddGpuSeconds(const v1::Case& investigation, std::span<const EndedStep> steps,
                   v1::GetInvestigationResponse& report) {
  double seconds = 0;
  for (const EndedStep& ended : steps) {
    seconds += GpuSecondsOf(ended.job);
    if (ended.step.care() == v1::CARE_PROFILE)
      report.set_counter_seconds(report.counter_seconds() + GpuSecondsOf(ended.job));
  }
  // The job that tuning starts from was run for no other reason.
  for (const v1::Inquiry& inquiry : investigation.inquiries()) {
    if (investigation.tune() && inquiry.has_guide())
      seconds += inquiry.guide().processes(0).wall_seconds();
  }
  report.set_gpu_seconds(seconds);
}

v1::Explanation Explain(Lab& lab, int subject, const ListedCode& code) {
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
  if (IsSuspect(row) && !lab.investigation().code_only()) cause = FindCause(symptom, explanation);
  if (!cause) return explanation;
  if (cause->axis != nullptr && !FindWorkarounds(symptom, *cause, code, explanation))
    return explanation;
  explanation.set_summary(Summarise(symptom, *cause, explanation));
  return explanation;
}

// Runs are started one at a time, the worst inquiry's first, so that it gets the budget first.
std::vector<WantedStep> NextSteps(const std::deque<Lab>& labs) {
  std::vector<WantedStep> wanted;
  bool wants_gpu = false;
  for (const Lab& lab : labs) {
    for (WantedStep& step : lab.Wanted()) {
      const bool is_run = step.step.care() != v1::CARE_BUILD;
      if (is_run && wants_gpu) continue;
      wants_gpu |= is_run;
      wanted.push_back(std::move(step));
    }
  }
  return wanted;
}

// `code` has an element for each lab.
void AddExplanations(std::deque<Lab>& labs, const std::vector<ListedCode>& code,
                     v1::GetInvestigationResponse& report) {
  for (std::size_t i = 0; i < labs.size(); ++i) {
    for (const int subject : labs[i].inquiry().subjects()) {
      v1::Explanation& explanation = *report.add_kernels() = Explain(labs[i], subject, code[i]);
      explanation.set_inquiry(i);
    }
  }
}

void DescribeAll(std::deque<Lab>& labs, v1::GetInvestigationResponse& report) {
  AddExplanations(labs, std::vector<ListedCode>(labs.size()), report);
}

void ExplainAll(std::deque<Lab>& labs, v1::GetInvestigationResponse& report) {
  const std::vector<ListedCode> code(labs.begin(), labs.end());
  AddExplanations(labs, code, report);
  // Counters are slow to read, so they get only what the search leaves of the budget.
  if (!NextSteps(labs).empty() || !AddBreakdowns(labs, code, report)) return;
  for (v1::Explanation& explanation : *report.mutable_kernels())
    code[explanation.inquiry()].AddTo(explanation);
  RemoveBystanders(report);
}

}  // namespace

Turn Investigate(const v1::Case& investigation, std::span<const EndedStep> steps) {
  Turn turn;
  v1::GetInvestigationResponse& report = turn.report;
  AddGpuSeconds(investigation, steps, report);
  *report.mutable_notes() = investigation.notes();
  const double seconds_left = investigation.budget_seconds() - report.gpu_seconds();
  std::deque<Lab> labs;
  for (int i = 0; i < investigation.inquiries_size(); ++i)
    labs.emplace_back(investigation, i, steps, seconds_left);
  if (investigation.tune()) {
    Tune(labs, *report.mutable_tuning());
  } else if (investigation.capture()) {
    DescribeAll(labs, report);
    CaptureOneKernel(labs, report);
  } else {
    ExplainAll(labs, report);
  }
  turn.wanted = NextSteps(labs);
  if (!turn.wanted.empty()) return turn;
  if (std::ranges::any_of(labs, &Lab::ran_out)) {
    report.add_notes(
        fmt::format("The budget of {} was spent before all was tried; --budget raises it.",
                    absl::FormatDuration(absl::Seconds(investigation.budget_seconds()))));
  }
  return turn;
}

}  // namespace warpwatch
