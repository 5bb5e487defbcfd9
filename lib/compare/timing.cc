#include "lib/compare/timing.h"

#include <algorithm>
#include <cmath>

#include "lib/compare/verdict.h"
#include "lib/stats/decision.h"

namespace warpwatch {
namespace {

constexpr double kDefaultThreshold = 0.01;
// Below this share of the GPU time, even a likely change is not worth a long run.
constexpr double kNoticeableShare = 0.001;
// An inconclusive kernel matters if it could move the total by this fraction of the threshold.
constexpr double kMaterialFraction = 0.25;

Question QuestionAbout(const Series& series, double weight, const Noise& known = {}) {
  const double base_mean = Mean(series.values[kBaseSide]);
  const double resolution = base_mean > 0 ? series.step / base_mean : 0;
  return {
      EstimateChange(series.values[kBaseSide], series.values[kCandidateSide], resolution, known),
      weight};
}

// Sets only the verdict, the ratio and its interval.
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

// The verdicts on launch shapes only explain their kernel's verdict. They are decided as a separate
// family of tests, so that they do not widen the kernels' intervals.
void JudgeShapes(const std::map<std::string, KernelSeries>& kernels, double threshold,
                 BenchmarkTiming& result) {
  std::vector<Question> questions;
  for (const auto& [name, kernel] : kernels) {
    for (const ShapeSeries& shape : kernel.shapes) {
      questions.push_back(QuestionAbout(shape.compared, Mean(shape.launched.values[kBaseSide])));
    }
  }
  const std::vector<Decision> decisions = Decide(questions, threshold);
  std::size_t i = 0;
  for (const auto& [name, kernel] : kernels) {
    KernelTiming& timing = result.kernels[name];
    for (const ShapeSeries& series : kernel.shapes) {
      v1::ShapeComparison& shape = timing.shapes.emplace_back();
      *shape.mutable_shape() = series.shape;
      *shape.mutable_timing() = TimingWithSeconds(series.launched, questions[i], decisions[i]);
      ++i;
    }
    if (timing.shapes.size() == 1) *timing.shapes[0].mutable_timing() = timing.timing;
    std::ranges::stable_sort(timing.shapes, std::greater(), [](const v1::ShapeComparison& shape) {
      return shape.timing().base_seconds() + shape.timing().candidate_seconds();
    });
  }
}

}  // namespace

double ThresholdOf(const v1::Benchmark& benchmark) {
  return benchmark.has_threshold() ? benchmark.threshold() : kDefaultThreshold;
}

void CopyVerdict(const v1::Timing& timing, v1::KernelComparison& row) {
  row.set_verdict(timing.verdict());
  if (timing.has_ratio()) row.set_ratio(timing.ratio());
  if (!timing.has_confidence()) return;
  row.set_ratio_low(timing.ratio_low());
  row.set_ratio_high(timing.ratio_high());
  row.set_confidence(timing.confidence());
}

BenchmarkTiming CompareTimes(const TimedVariant& base, const TimedVariant& candidate,
                             const v1::RunSpec& spec,
                             const std::function<bool(const std::string&)>& same_code) {
  const double threshold = ThresholdOf(spec.benchmark());
  const auto kernels = GatherKernels(base, candidate);
  const auto metrics = GatherMetrics(base, candidate);
  std::map<std::string, Noise> known;
  for (const v1::KnownNoise& noise : spec.known_noise()) {
    known[noise.name()] = {noise.variance(), noise.freedom()};
  }

  // The questions are in this order: kernels, metrics, the total. A kernel's weight is its share of
  // the benchmark's GPU time.
  Series total;
  for (const auto& [name, kernel] : kernels) total.Add(kernel.launched);
  const double total_ns = std::max(Mean(total.values[kBaseSide]), 1.0);
  std::vector<Question> questions;
  questions.reserve(kernels.size() + metrics.size() + 1);
  for (const auto& [name, kernel] : kernels) {
    questions.push_back(QuestionAbout(
        kernel.compared, Mean(kernel.launched.values[kBaseSide]) / total_ns, known[name]));
  }
  for (const auto& [name, metric] : metrics) {
    questions.push_back(QuestionAbout(metric.series, /*weight=*/1, known[name]));
    std::optional<Estimate>& estimate = questions.back().estimate;
    if (estimate && metric.sample->higher_is_better()) estimate->change = -estimate->change;
  }
  questions.push_back(QuestionAbout(total, /*weight=*/1));
  const std::vector<Decision> decisions = Decide(questions, threshold);

  BenchmarkTiming result;
  std::vector<double> processes_needed;
  const auto record_doubt = [&](std::size_t i) {
    const Decision& decision = decisions[i];
    if (decision.answer != Answer::kUndecided || decision.processes_needed == 0) return;
    const double share = questions[i].weight;
    const bool material = (decision.leaning && share >= kNoticeableShare) ||
                          decision.reach * share > kMaterialFraction * threshold;
    result.doubt = std::max(result.doubt, material ? Doubt::kMaterial : Doubt::kMinor);
    processes_needed.push_back(decision.processes_needed);
  };
  std::size_t i = 0;
  bool all_same = !kernels.empty();
  for (const auto& [name, series] : kernels) {
    KernelTiming& kernel = result.kernels[name];
    kernel.base_sample = series.longest[kBaseSide];
    kernel.candidate_sample = series.longest[kCandidateSide];
    kernel.shapes_match = series.shapes_match;
    kernel.timing = TimingWithSeconds(series.launched, questions[i], decisions[i]);
    kernel.same_by_code = kernel.timing.verdict() == v1::VERDICT_INCONCLUSIVE &&
                          !decisions[i].leaning && series.shapes_match &&
                          !spec.effort().samples_only() && same_code(name);
    if (kernel.same_by_code) {
      kernel.timing.set_verdict(v1::VERDICT_SAME);
    } else {
      record_doubt(i);
    }
    all_same &= kernel.timing.verdict() == v1::VERDICT_SAME &&
                kernel.timing.base_launches() == kernel.timing.candidate_launches();
    ++i;
  }
  for (const auto& [name, metric] : metrics) {
    result.metrics.push_back(
        MetricRow(name, metric, TimingOf(metric.series, questions[i], decisions[i])));
    record_doubt(i);
    ++i;
  }
  result.total = TimingWithSeconds(total, questions[i], decisions[i]);
  if (all_same && result.total.verdict() == v1::VERDICT_INCONCLUSIVE) {
    result.total.set_verdict(v1::VERDICT_SAME);
  } else {
    record_doubt(i);
  }
  if (!processes_needed.empty()) result.processes_needed = Median(processes_needed);
  JudgeShapes(kernels, threshold, result);
  return result;
}

}  // namespace warpwatch
