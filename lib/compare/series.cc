#include "lib/compare/series.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "lib/codegen/kernel_name.h"
#include "lib/stats/interval.h"

namespace warpwatch {
namespace {

// CUPTI's durations come in steps of this size.
constexpr double kClockStepNs = 32;

// One process's launches of one kernel in one shape.
struct LaunchTotals {
  double count = 0;
  double sum_ns = 0;
  double trimmed_sum_ns = 0;
};

struct ShapeTotals {
  v1::LaunchShape shape;
  // By side, then by process.
  std::array<std::vector<LaunchTotals>, 2> totals;
  // The number of samples whose launches take similar times, minus the number of other samples.
  int votes_for_trimming = 0;
};

// If launches of one shape do different amounts of work, the longest ones are not outliers and must
// not be trimmed.
bool LaunchesAreAlike(const v1::Sample& sample) {
  constexpr double kMaxSpread = 1.25;
  const double limit = kMaxSpread * sample.p10_ns() + 2 * kClockStepNs;
  return sample.p90_ns() < limit && sample.sum_ns() < limit * static_cast<double>(sample.count());
}

// The mean without the shortest and the longest launch. It ignores a cold first launch, and is
// steadier than the median, which jumps when launches alternate between two times.
double TrimmedMean(const v1::Sample& sample) {
  constexpr unsigned kMinLaunchesToTrim = 4;
  if (sample.count() < kMinLaunchesToTrim) return sample.median_ns();
  const double mean = (sample.sum_ns() - sample.min_ns() - sample.max_ns()) /
                      static_cast<double>(sample.count() - 2);
  return std::min(std::max(mean, sample.p10_ns()), sample.p90_ns());
}

// Each process's time in one launch shape, over as many launches as that process made.
Series AsLaunched(const ShapeTotals& times) {
  Series series;
  for (const int side : kBothSides) {
    for (const LaunchTotals& total : times.totals[side]) {
      series.values[side].push_back(times.votes_for_trimming > 0 ? total.trimmed_sum_ns
                                                                 : total.sum_ns);
      series.launches[side].push_back(total.count);
    }
  }
  // Launches start anywhere between two ticks, so over many the steps average out.
  series.step = kClockStepNs / 2;
  return series;
}

// Scales each process's time to the base's mean number of launches, so that launching more often
// does not count as slower. There is no value if some process never launched the shape.
std::optional<Series> ScaledToBaseLaunches(Series series) {
  const double count = Mean(series.launches[kBaseSide]);
  for (const int side : kBothSides) {
    if (series.values[side].empty() || std::ranges::min(series.launches[side]) == 0) {
      return std::nullopt;
    }
    for (std::size_t i = 0; i < series.values[side].size(); ++i) {
      series.values[side][i] *= count / series.launches[side][i];
    }
  }
  return series;
}

std::vector<const v1::ProcessRecord*> ProcessesOf(const TimedVariant& variant, bool untraced) {
  std::vector<const v1::ProcessRecord*> processes;
  if (variant.run == nullptr) return processes;
  for (const v1::ProcessRecord& process : variant.run->processes()) {
    if (process.variant() == variant.index && process.discard_reason().empty() &&
        !process.has_replay() && process.untraced() == untraced) {
      processes.push_back(&process);
    }
  }
  return processes;
}

}  // namespace

std::vector<const v1::ProcessRecord*> TimedVariant::TracedProcesses() const {
  return ProcessesOf(*this, /*untraced=*/false);
}

std::vector<const v1::ProcessRecord*> TimedVariant::HostTimedProcesses() const {
  auto untraced = ProcessesOf(*this, /*untraced=*/true);
  return untraced.empty() ? TracedProcesses() : untraced;
}

void Series::Add(const Series& other) {
  for (const int side : kBothSides) {
    values[side].resize(std::max(values[side].size(), other.values[side].size()));
    launches[side].resize(values[side].size());
    for (std::size_t i = 0; i < other.values[side].size(); ++i) {
      values[side][i] += other.values[side][i];
      launches[side][i] += other.launches[side][i];
    }
  }
  step = std::hypot(step, other.step);
}

std::map<std::string, KernelSeries> GatherKernels(const TimedVariant& base,
                                                  const TimedVariant& candidate) {
  std::map<std::string, KernelSeries> kernels;
  std::map<std::string, std::map<std::string, ShapeTotals>> shapes;
  for (const int side : kBothSides) {
    const TimedVariant& variant = side == kBaseSide ? base : candidate;
    const auto processes = variant.TracedProcesses();
    if (processes.empty()) continue;
    std::vector<std::string> names;
    for (const std::string& name : variant.run->kernel_names())
      names.push_back(variant.name_of(name));
    for (std::size_t i = 0; i < processes.size(); ++i) {
      for (const v1::Sample& sample : processes[i]->samples()) {
        if (sample.kernel() >= names.size() || names[sample.kernel()].empty()) continue;
        const std::string& name = names[sample.kernel()];
        const v1::Sample*& longest = kernels[name].longest[side];
        if (longest == nullptr || sample.sum_ns() > longest->sum_ns()) longest = &sample;
        ShapeTotals& times = shapes[name][sample.shape().SerializeAsString()];
        times.shape = sample.shape();
        times.votes_for_trimming += LaunchesAreAlike(sample) ? 1 : -1;
        times.totals[side].resize(processes.size());
        LaunchTotals& total = times.totals[side][i];
        const auto count = static_cast<double>(sample.count());
        total.count += count;
        total.sum_ns += sample.sum_ns();
        total.trimmed_sum_ns += count * TrimmedMean(sample);
      }
    }
  }
  for (auto& [name, kernel] : kernels) {
    for (const auto& [key, times] : shapes[name]) {
      const Series launched = AsLaunched(times);
      const std::optional<Series> matched = ScaledToBaseLaunches(launched);
      kernel.shapes.push_back({times.shape, launched, matched.value_or(launched)});
      kernel.launched.Add(launched);
      if (matched) kernel.compared.Add(*matched);
      kernel.shapes_match &= matched.has_value();
    }
    if (!kernel.shapes_match) kernel.compared = kernel.launched;
  }
  return kernels;
}

std::map<std::string, MetricSeries> GatherMetrics(const TimedVariant& base,
                                                  const TimedVariant& candidate) {
  std::map<std::string, MetricSeries> metrics;
  for (const int side : kBothSides) {
    const TimedVariant& variant = side == kBaseSide ? base : candidate;
    for (const v1::ProcessRecord* process : variant.HostTimedProcesses()) {
      for (const v1::MetricSample& sample : process->metrics()) {
        MetricSeries& metric = metrics[sample.name()];
        metric.sample = &sample;
        metric.series.values[side].push_back(sample.value());
        // A program may print without trailing zeros, so the finest step seen is the resolution.
        if (metric.series.step == 0 || sample.step() < metric.series.step) {
          metric.series.step = sample.step();
        }
      }
    }
  }
  return metrics;
}

std::vector<v1::KnownNoise> LearnNoise(const std::vector<v1::RunResult>& runs) {
  std::map<std::string, Noise> noise;
  const auto learn = [&](const std::string& name, const Series& series) {
    noise[name] = Pooled(noise[name], NoiseOf(series.values[kBaseSide]));
  };
  for (const v1::RunResult& run : runs) {
    for (const v1::VariantRun& variant_run : run.variants()) {
      if (variant_run.outcome() != v1::RUN_OUTCOME_MEASURED) continue;
      const TimedVariant variant{&run, variant_run.index(), ReadableName};
      for (const auto& [name, kernel] : GatherKernels(variant, variant))
        learn(name, kernel.compared);
      for (const auto& [name, metric] : GatherMetrics(variant, {})) learn(name, metric.series);
    }
  }
  std::vector<v1::KnownNoise> known;
  for (const auto& [name, pooled] : noise) {
    v1::KnownNoise& entry = known.emplace_back();
    entry.set_name(name);
    entry.set_variance(pooled.variance);
    entry.set_freedom(pooled.freedom);
  }
  return known;
}

}  // namespace warpwatch
