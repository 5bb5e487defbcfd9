#include "lib/compare/series_timing.h"

#include <cmath>

#include "lib/compare/timing.h"
#include "lib/compare/verdict.h"

namespace warpwatch {

Question QuestionAbout(const Series& series, double weight, const Noise& known) {
  const double base_mean = Mean(series.values[kBaseSide]);
  const double resolution = base_mean > 0 ? series.step / base_mean : 0;
  return {
      EstimateChange(series.values[kBaseSide], series.values[kCandidateSide], resolution, known),
      weight};
}

v1::Timing TimingOf(const Series& series, const Question& question, const Decision& decision) {
  v1::Timing timing;
  const bool has_base = !series.values[kBaseSide].empty();
  const bool has_candidate = !series.values[kCandidateSide].empty();
  if (has_base && has_candidate) {
    timing.set_verdict(VerdictOf(decision.answer));
  } else if (has_base || has_candidate) {
    timing.set_verdict(has_base ? v1::VERDICT_REMOVED : v1::VERDICT_ADDED);
  } else {
    timing.set_verdict(v1::VERDICT_NOT_MEASURED);
  }
  if (!question.estimate) return timing;
  const double change = question.estimate->change;
  timing.set_ratio(std::exp(change));
  if (std::isfinite(std::exp(change + decision.margin))) {
    timing.set_ratio_low(std::exp(change - decision.margin));
    timing.set_ratio_high(std::exp(change + decision.margin));
    timing.set_confidence(decision.confidence);
  }
  return timing;
}

v1::Timing TimingWithSeconds(const Series& launched, const Question& question,
                             const Decision& decision) {
  v1::Timing timing = TimingOf(launched, question, decision);
  if (!launched.values[kBaseSide].empty()) {
    timing.set_base_seconds(Mean(launched.values[kBaseSide]) / 1e9);
    timing.set_base_launches(Mean(launched.launches[kBaseSide]));
  }
  if (!launched.values[kCandidateSide].empty()) {
    timing.set_candidate_seconds(Mean(launched.values[kCandidateSide]) / 1e9);
    timing.set_candidate_launches(Mean(launched.launches[kCandidateSide]));
  }
  return timing;
}

v1::KernelComparison MetricRow(const std::string& name, const MetricSeries& metric,
                               const v1::Timing& timing) {
  v1::KernelComparison row;
  row.set_name(name);
  CopyVerdict(timing, row);
  v1::MetricComparison& values = *row.mutable_metric();
  values.set_unit(metric.sample->unit());
  values.set_higher_is_better(metric.sample->higher_is_better());
  if (!metric.series.values[kBaseSide].empty())
    values.set_base(Mean(metric.series.values[kBaseSide]));
  if (!metric.series.values[kCandidateSide].empty())
    values.set_candidate(Mean(metric.series.values[kCandidateSide]));
  return row;
}

void DeriveCandidateSeconds(v1::Timing& timing) {
  if (!timing.has_ratio()) return;
  timing.set_candidate_seconds(timing.base_seconds() * timing.ratio() *
                               timing.candidate_launches() / timing.base_launches());
}

}  // namespace warpwatch
