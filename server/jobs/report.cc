#include "server/jobs/report.h"

#include <algorithm>
#include <span>
#include <vector>

#include "lib/compare/compare.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/gates.h"
#include "lib/compare/screening.h"
#include "lib/compare/sides.h"
#include "lib/compare/timing.h"
#include "lib/compare/uncompared.h"
#include "lib/compare/verdict.h"
#include "lib/report/states.h"
#include "server/jobs/progress.h"

namespace warpwatch {
namespace {

void SetState(v1::Side& side, v1::SideState state, const std::string& reason = "",
              const std::string& output = "") {
  side.set_state(state);
  side.set_reason(reason);
  side.set_output(output);
}

// For a task that has no result.
void SetStateOfTask(v1::Side& side, const v1::TaskStatus& task) {
  if (task.state() == v1::TASK_STATE_ABORTED) {
    SetState(side, v1::SIDE_STATE_ABORTED,
             fmt::format("the farm gave up on its {} after {}", task.kind(),
                         Count(task.attempts(), "attempt")),
             fmt::format("{}: {}", task.worker(), task.detail()));
  } else {
    SetState(
        side, v1::SIDE_STATE_UNFINISHED,
        fmt::format("its {} {}", task.kind(),
                    task.state() == v1::TASK_STATE_CANCELLED ? "was cancelled" : "has not ended"));
  }
}

void AddBuild(const StoredTask& task, Evidence& evidence) {
  if (!task.result.has_build()) {
    SetStateOfTask(evidence.side, task.status);
    return;
  }
  const v1::BuildResult& build = task.result.build();
  evidence.build = &build;
  if (build.outcome() == v1::BUILD_OUTCOME_BUILT) {
    SetState(evidence.side, v1::SIDE_STATE_COMPILED);
  } else if (build.outcome() == v1::BUILD_OUTCOME_UNSUPPORTED) {
    SetState(evidence.side, v1::SIDE_STATE_UNSUPPORTED, build.error());
  } else {
    const bool timed_out = build.outcome() == v1::BUILD_OUTCOME_TIMED_OUT;
    SetState(evidence.side, v1::SIDE_STATE_BROKEN,
             fmt::format("its build with nvcc {} {}", evidence.spec->toolkit(),
                         timed_out ? "passed the time limit" : "failed"),
             build.error());
    evidence.side.set_build_failed(true);
  }
}

v1::SideState StateAfter(v1::RunOutcome outcome) {
  if (outcome == v1::RUN_OUTCOME_MEASURED) return v1::SIDE_STATE_TIMED;
  if (outcome == v1::RUN_OUTCOME_BROKEN) return v1::SIDE_STATE_BROKEN;
  if (outcome == v1::RUN_OUTCOME_UNSUPPORTED) return v1::SIDE_STATE_UNSUPPORTED;
  return v1::SIDE_STATE_ABORTED;
}

// After a run with a pass of its own, the sides count as only compiled, since none ran whole.
void AddRun(const StoredTask& task, v1::Pass pass, Evidence& evidence) {
  if (pass != v1::PASS_UNSPECIFIED && task.result.has_run()) {
    evidence.run = &task.result.run();
  } else if (!evidence.build->runnable() && !evidence.build->reassembled()) {
    SetState(evidence.side, v1::SIDE_STATE_UNSUPPORTED, "it has no main to run");
  } else if (!task.result.has_run()) {
    SetStateOfTask(evidence.side, task.status);
  } else {
    evidence.run = &task.result.run();
    CompleteBuild(evidence);
    const v1::VariantRun& run = RunOf(evidence);
    SetState(evidence.side, StateAfter(run.outcome()), run.reason(), run.output());
  }
}

// "main (0123456789)", or only the label if that is the commit or there is none.
std::string DescribeRevision(const v1::Revision& revision) {
  if (revision.git_commit().empty() || revision.git_commit().starts_with(revision.label()))
    return revision.label();
  return fmt::format("{} ({:.10})", revision.label(), revision.git_commit());
}

bool IsCompiled(const Evidence& evidence) {
  return evidence.side.state() == v1::SIDE_STATE_COMPILED;
}

bool HasNoMain(const v1::PlannedComparison& planned, const std::vector<Evidence>& sides) {
  return !planned.gpu().empty() && std::ranges::any_of(sides, IsCompiled) &&
         std::ranges::none_of(sides, &v1::BuildResult::runnable, &Evidence::build);
}

// Each candidate with the base. Where the base is broken or unsupported, the variants that work
// are also compared with the first of them, so that their results are not lost.
std::vector<std::pair<const Evidence*, const Evidence*>> Pairs(const std::vector<Evidence>& sides) {
  if (sides.size() == 1) return {{&sides[0], nullptr}};
  std::vector<std::pair<const Evidence*, const Evidence*>> pairs;
  const v1::SideState base = sides[0].side.state();
  const bool base_failed = base == v1::SIDE_STATE_BROKEN || base == v1::SIDE_STATE_UNSUPPORTED;
  const Evidence* stand_in = nullptr;
  for (const Evidence& candidate : std::span(sides).subspan(1)) {
    pairs.emplace_back(&sides[0], &candidate);
    if (!base_failed || !Works(candidate.side)) continue;
    if (stand_in == nullptr) {
      stand_in = &candidate;
    } else {
      pairs.emplace_back(stand_in, &candidate);
    }
  }
  return pairs;
}

// Release 0.1.0 archived its reports without Comparison.uncompared.
v1::GetReportResponse WithUncomparedRows(v1::GetReportResponse report) {
  for (v1::Comparison& comparison : *report.mutable_comparisons()) CountUncomparedRows(comparison);
  return report;
}

}  // namespace

std::vector<Evidence> SidesOf(const StoredJob& job, const v1::PlannedComparison& planned) {
  std::vector<Evidence> sides;
  for (const std::uint32_t position : planned.builds()) {
    const v1::PlannedBuild& build = job.plan.builds(static_cast<int>(position));
    Evidence& evidence = sides.emplace_back();
    evidence.index = build.variant();
    evidence.spec = &build.spec();
    const v1::Variant& variant = job.plan.variants(static_cast<int>(build.variant()));
    // Only the farm's own jobs have a purpose. They try settings to learn whether those matter.
    if (job.plan.request().purpose().empty()) evidence.variant = &variant;
    evidence.side.set_label(variant.label());
    evidence.side.set_revision(DescribeRevision(variant.revision()));
    SetState(evidence.side, v1::SIDE_STATE_UNSUPPORTED, build.unsupported_reason());
    if (build.task() != 0) AddBuild(job.tasks.at(build.task()), evidence);
  }
  const bool no_main = HasNoMain(planned, sides);
  for (const v1::PlannedRun& run : planned.runs()) {
    for (const v1::RunVariant& variant : run.spec().variants()) {
      if (!no_main && IsCompiled(sides[variant.index()]))
        AddRun(job.tasks.at(run.task()), run.spec().effort().focus().pass(),
               sides[variant.index()]);
    }
  }

  return sides;
}

v1::RunSpec SpecOf(const StoredJob& job, const v1::PlannedComparison& planned) {
  v1::RunSpec spec = planned.runs().empty() ? v1::RunSpec() : planned.runs(0).spec();
  for (const v1::Benchmark& benchmark : job.plan.request().suite().benchmarks()) {
    if (benchmark.name() == planned.benchmark()) *spec.mutable_benchmark() = benchmark;
  }
  return spec;
}

std::vector<v1::Comparison> ComparisonsOf(const StoredJob& job,
                                          const v1::PlannedComparison& planned) {
  const std::vector<Evidence> sides = SidesOf(job, planned);
  const v1::RunSpec spec = SpecOf(job, planned);
  const bool no_main = HasNoMain(planned, sides);
  const bool has_pass = spec.effort().focus().pass() != v1::PASS_UNSPECIFIED;
  std::vector<v1::Comparison> comparisons;
  for (const auto& [base, candidate] : Pairs(sides)) {
    v1::Comparison& comparison = comparisons.emplace_back(
        has_pass && candidate != nullptr ? CompareWithoutWholeRuns(*base, *candidate, spec)
                                         : Compare(*base, candidate, spec));
    comparison.set_benchmark(planned.benchmark());
    if (no_main) {
      *comparison.add_findings() =
          MakeFinding(FindingKind::kNoMain, "it has no main, so nothing was timed");
    } else {
      const std::string& model = comparison.environment().gpu().model();
      comparison.set_gpu(model.empty() ? planned.gpu() : model);
    }
  }
  return comparisons;
}

v1::GetReportResponse MakeReport(const StoredJob& job, const Fleet& fleet, bool with_samples) {
  if (job.archived) return WithUncomparedRows(*job.archived);
  v1::GetReportResponse report;
  report.set_job(job.summary.job());
  *report.mutable_summary() = job.summary;
  *report.mutable_tasks() = DescribeProgress(job, fleet).tasks();
  *report.mutable_notes() = job.plan.notes();
  report.set_snapshot(job.plan.request().snapshot());
  report.set_git_commit(job.plan.request().git_commit());
  for (const v1::PlannedComparison& planned : job.plan.comparisons()) {
    for (v1::Comparison& comparison : ComparisonsOf(job, planned)) {
      ApplyGates(job.plan.request().suite(), comparison);
      *report.add_comparisons() = std::move(comparison);
    }
    for (const v1::PlannedRun& planned_run : planned.runs()) {
      if (!with_samples) break;
      v1::RunSamples& run = *report.add_runs();
      run.set_benchmark(planned.benchmark());
      *run.mutable_result() = job.tasks.at(planned_run.task()).result.run();
    }
  }
  SortWorstFirst(*report.mutable_comparisons());
  // The farm's own jobs run only a part of their suite.
  if (HasEnded(job.summary) && job.plan.request().purpose().empty()) {
    const Strings unchecked = DescribeUncheckedBudgets(job.plan.request().suite(), report);
    report.mutable_notes()->Add(unchecked.begin(), unchecked.end());
  }
  return report;
}

}  // namespace warpwatch
