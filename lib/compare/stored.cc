#include "lib/compare/stored.h"

#include <algorithm>
#include <map>

#include "lib/compare/continued_series.h"
#include "lib/compare/findings.h"
#include "lib/compare/kernel_index.h"
#include "lib/compare/measure.h"
#include "lib/compare/origins.h"
#include "lib/compare/trials.h"
#include "lib/compare/uncompared.h"
#include "lib/compare/verdict.h"
#include "lib/variants/differences.h"

namespace warpwatch {
namespace {

// Relative standard deviations: of a result that has no error of its own, and between two runs.
constexpr double kSingleProcessError = 0.005;
constexpr double kBetweenRunsError = 0.002;
constexpr double kStandardErrorsInMargin = 3;
// As in a job, a time is the same if its 90% interval lies within the threshold.
constexpr double kStandardErrorsIn90Percent = 1.645;

double StandardErrorOf(const StoredFigures& figures) {
  return std::isnan(figures.error) ? kSingleProcessError : figures.error;
}

v1::Resources StoredResources(const StoredFigures& stored) {
  const v1::Figures figures = stored.ToFigures();
  v1::Resources resources;
  if (figures.has_registers()) resources.set_registers(figures.registers());
  if (figures.has_stack_bytes()) resources.set_stack_bytes(figures.stack_bytes());
  if (figures.has_spill_store_bytes()) resources.set_spill_store_bytes(figures.spill_store_bytes());
  if (figures.has_occupancy()) resources.set_occupancy(figures.occupancy());
  return resources;
}

bool AreBothTimed(const StoredFigures& before, const StoredFigures& after) {
  return before.value > 0 && after.value > 0;
}

// A kernel's resources on both sides, with the findings that follow from them.
v1::KernelComparison ResourceRow(const StoredFigures& before, const StoredFigures& after) {
  v1::KernelComparison row;
  if (before.present()) *row.mutable_base() = StoredResources(before);
  if (after.present()) *row.mutable_candidate() = StoredResources(after);
  CompareLocalMemory(row);
  // Where there are times, they show whether occupancy mattered.
  if (!AreBothTimed(before, after) &&
      IsWorse(Measure::kOccupancy, before.occupancy, after.occupancy)) {
    AddFinding(row, FindingKind::kOccupancy, "occupancy {:.0f}% → {:.0f}%", 100 * before.occupancy,
               100 * after.occupancy);
  }
  if (FiguresDiffer(row.base(), row.candidate())) row.set_same_code(false);
  return row;
}

v1::Side StoredSide(const ResultTable& table) {
  const v1::Entry& entry = table.entries[0];
  const bool timed = std::ranges::any_of(table.columns, [](const SeriesColumn& column) {
    return column.cells[0].value > 0 || column.cells[0].broken != nullptr;
  });
  v1::Side side;
  side.set_toolkit(entry.toolkit());
  side.set_driver(entry.driver());
  side.set_reason(entry.broken());
  side.set_state(timed ? v1::SIDE_STATE_TIMED : v1::SIDE_STATE_COMPILED);
  if (!entry.broken().empty()) side.set_state(v1::SIDE_STATE_BROKEN);
  return side;
}

// `Timed` is a Timing or a KernelComparison.
template <class Timed>
void SetTimes(const StoredFigures& before, const StoredFigures& after, Timed& timed) {
  if (before.value > 0) {
    timed.set_base_seconds(before.value * before.launches_or_one());
    timed.set_base_launches(before.launches_or_one());
  }
  if (after.value > 0) {
    timed.set_candidate_seconds(after.value * after.launches_or_one());
    timed.set_candidate_launches(after.launches_or_one());
  }
}

template <class Timed>
void SetVerdict(const StoredVerdict& judged, Timed& timed) {
  timed.set_verdict(judged.verdict);
  if (judged.ratio == 0) return;
  timed.set_ratio(judged.ratio);
  timed.set_ratio_low(judged.ratio * std::exp(-judged.margin));
  timed.set_ratio_high(judged.ratio * std::exp(judged.margin));
}

// One series on both sides.
struct MatchedSeries {
  const SeriesColumn* column = nullptr;
  StoredFigures before;
  StoredFigures after;
  // Set if the kernel's signature changed.
  std::string base_name;
};

// Pairs the two tables' series. The result is keyed by a series' name and method.
auto MatchSeries(const ResultTable& base, const ResultTable& candidate) {
  std::map<std::pair<std::string, std::string>, MatchedSeries> matched;
  const auto add = [&](const ResultTable& table, StoredFigures MatchedSeries::* side) {
    for (const SeriesColumn& column : table.columns) {
      if (!column.cells[0].present() && column.cells[0].broken == nullptr) continue;
      MatchedSeries& series = matched[{column.series.name(), column.series.method()}];
      series.column = &column;
      series.*side = column.cells[0];
    }
  };
  add(base, &MatchedSeries::before);
  add(candidate, &MatchedSeries::after);
  const std::string method = MethodOf(SeriesKind::kKernel);
  for (const auto& [old_name, new_name] : RenamedKernels(base, candidate)) {
    MatchedSeries& series = matched.at({new_name, method});
    series.before = matched.at({old_name, method}).before;
    series.base_name = old_name;
    matched.erase({old_name, method});
  }
  return matched;
}

v1::KernelComparison StoredRow(const MatchedSeries& series) {
  v1::KernelComparison row;
  if (series.column->kind() == SeriesKind::kKernel) {
    row = ResourceRow(series.before, series.after);
    SetTimes(series.before, series.after, row);
    row.set_origin(series.after.present() ? series.after.origin : series.before.origin);
  } else {
    v1::MetricComparison& metric = *row.mutable_metric();
    metric.set_unit(series.column->series.unit());
    metric.set_higher_is_better(series.column->series.higher_is_better());
    if (series.before.present()) metric.set_base(series.before.value);
    if (series.after.present()) metric.set_candidate(series.after.value);
  }
  row.set_name(series.column->series.name());
  if (series.before.broken != nullptr)
    AddFinding(row, FindingKind::kBroken, "in the base, {}", *series.before.broken);
  if (series.after.broken != nullptr)
    AddFinding(row, FindingKind::kBroken, "{}", *series.after.broken);
  if (!series.base_name.empty()) SetBaseName(series.base_name, row);
  return row;
}

// Imports do not say what program they ran.
bool RanOneProgram(const v1::Entry& from, const v1::Entry& to) {
  return from.job() != 0 && to.job() != 0 && from.source() == to.source() &&
         from.workload() == to.workload() && from.environment() == to.environment();
}

Trials FindStoredTrials(const google::protobuf::RepeatedPtrField<v1::KernelComparison>& rows) {
  std::vector<KernelUse> uses;
  for (const v1::KernelComparison& row : rows) {
    const bool is_assembled = IsAssembledAtRunTime(row.origin());
    if (!is_assembled && row.origin() != v1::CODE_ORIGIN_ELSEWHERE) continue;
    uses.push_back({.name = row.name(),
                    .may_be_autotuned = is_assembled,
                    .launches = {row.base_launches(), row.candidate_launches()},
                    .seconds = {row.base_seconds(), row.candidate_seconds()}});
  }
  return Trials(uses);
}

// Makes inconclusive the times that an autotuner's trials may have changed.
void DoubtTrials(v1::Comparison& comparison) {
  const Trials trials = FindStoredTrials(comparison.kernels());
  for (v1::KernelComparison& row : *comparison.mutable_kernels()) {
    if (!row.has_ratio() || !trials.BlurKernel(row.name(), row.ratio(), comparison.threshold()))
      continue;
    row.set_verdict(v1::VERDICT_INCONCLUSIVE);
    NoteTrials(row);
  }
  const std::string why = trials.WhyTotalIsBlurred(comparison.gpu_time(), comparison.threshold());
  if (why.empty()) return;
  comparison.mutable_gpu_time()->set_verdict(v1::VERDICT_INCONCLUSIVE);
  NoteOtherWork(why, comparison);
}

v1::Verdict WorstVerdictIn(const v1::Comparison& comparison) {
  if (comparison.candidate().state() == v1::SIDE_STATE_BROKEN) return v1::VERDICT_BROKEN;
  v1::Verdict worst = v1::VERDICT_NOT_MEASURED;
  if (comparison.has_gpu_time()) worst = WorseOf(worst, comparison.gpu_time().verdict());
  for (const v1::KernelComparison& row : comparison.kernels())
    worst = WorseOf(worst, row.verdict());
  return worst;
}

}  // namespace

StoredVerdict JudgeStored(const v1::Entry& base, const StoredFigures& before,
                          const v1::Entry& candidate, const StoredFigures& after,
                          bool higher_is_better) {
  if (!WhyBroken(candidate, after).empty()) return {v1::VERDICT_BROKEN};
  if (!WhyBroken(base, before).empty() || (!before.present() && !after.present())) return {};
  if (!AreBothTimed(before, after)) return {CompileOnlyVerdict(ResourceRow(before, after))};
  const bool same_run = base.job() != 0 && base.job() == candidate.job();
  const double error =
      std::hypot(StandardErrorOf(before), StandardErrorOf(after), same_run ? 0 : kBetweenRunsError);
  const double margin = kStandardErrorsInMargin * error;
  const double growth = std::log(static_cast<double>(after.value) / before.value);
  const double change = higher_is_better ? -growth : growth;
  const double limit = std::log1p(candidate.track().threshold());
  return {VerdictOf(AnswerFor(change, kStandardErrorsIn90Percent * error, margin, limit)),
          std::exp(change), margin};
}

v1::Comparison CompareStored(const ResultTable& base, const ResultTable& candidate) {
  const v1::Entry& from = base.entries[0];
  const v1::Entry& to = candidate.entries[0];
  v1::Comparison comparison;
  comparison.set_benchmark(to.track().benchmark());
  comparison.set_arch(to.track().arch());
  comparison.set_threshold(to.track().threshold());
  *comparison.mutable_base() = StoredSide(base);
  *comparison.mutable_candidate() = StoredSide(candidate);
  if (comparison.base().state() != v1::SIDE_STATE_COMPILED) comparison.set_gpu(to.track().gpu());
  comparison.set_unpaired(to.job() == 0 || from.job() != to.job());
  Differences changes = ChangesBetween(from, to);
  // A sweep's lanes are named after what they differ in.
  if (to.job() == 0)
    AddDifference(kLaneDifference, from.track().lane(), to.track().lane(), changes);
  comparison.mutable_differences()->Assign(changes.begin(), changes.end());
  if (from.track().gpu() != to.track().gpu())
    AddFinding(comparison, FindingKind::kUnpaired, "the base ran on {}", from.track().gpu());

  for (const auto& [key, series] : MatchSeries(base, candidate)) {
    const StoredVerdict judged = JudgeStored(from, series.before, to, series.after,
                                             series.column->series.higher_is_better());
    if (series.column->kind() == SeriesKind::kTotal) {
      SetTimes(series.before, series.after, *comparison.mutable_gpu_time());
      SetVerdict(judged, *comparison.mutable_gpu_time());
      continue;
    }
    v1::KernelComparison& row = *comparison.add_kernels();
    row = StoredRow(series);
    row.set_arch(comparison.arch());
    SetVerdict(judged, row);
  }
  if (RanOneProgram(from, to)) DoubtTrials(comparison);
  SortWorstFirst(*comparison.mutable_kernels());
  comparison.set_verdict(WorstVerdictIn(comparison));
  CountUncomparedRows(comparison);
  return comparison;
}

}  // namespace warpwatch
