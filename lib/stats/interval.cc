#include "lib/stats/interval.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <limits>
#include <numeric>

namespace warpwatch {
namespace {

// The prior's weight is capped, because the program or the machine may have changed since then.
constexpr double kMaxPriorFreedom = 12;
// The prior is ignored if the samples' variance exceeds the prior's by more than this factor.
constexpr double kMaxVarianceOverPrior = 4;
// Samples of equal size are pooled unless their variances differ by more than this factor.
constexpr double kMaxPooledVarianceRatio = 25;
// Loads that happen to agree exactly are still taken to vary by this much.
constexpr double kMinLoadDeviation = 0.001;
// Processes disagree if their ratios vary this many times as much as their loads imply, and by more
// than this fraction of the change. The loads then say nothing about the mean's precision.
constexpr double kMaxVarianceOverLoads = 9;
constexpr double kNegligibleDisagreement = 0.1;

bool ArePositive(std::span<const double> times) {
  return !times.empty() && std::ranges::min(times) > 0;
}

double MeanLog(std::span<const double> times) {
  double sum = 0;
  for (const double time : times) sum += std::log(time);
  return sum / static_cast<double>(times.size());
}

}  // namespace

Noise NoiseOf(std::span<const double> times) {
  if (times.size() < 2 || !ArePositive(times)) return {};
  const double mean = MeanLog(times);
  Noise noise{0, static_cast<double>(times.size() - 1)};
  for (const double time : times)
    noise.variance += std::pow(std::log(time) - mean, 2) / noise.freedom;
  return noise;
}

Noise Pooled(const Noise& a, const Noise& b) {
  const double freedom = a.freedom + b.freedom;
  if (freedom == 0) return {};
  return {(a.variance * a.freedom + b.variance * b.freedom) / freedom, freedom};
}

double Estimate::Margin(double alpha) const {
  if (freedom <= 0) return std::numeric_limits<double>::infinity();
  const double critical_value = quantile(complement(boost::math::students_t(freedom), alpha / 2));
  return resolution + standard_error * critical_value;
}

std::optional<Estimate> EstimateChange(std::span<const double> base,
                                       std::span<const double> candidate, double resolution,
                                       Noise prior) {
  if (!ArePositive(base) || !ArePositive(candidate)) return std::nullopt;
  Noise base_noise = NoiseOf(base);
  Noise candidate_noise = NoiseOf(candidate);
  Noise pooled = Pooled(base_noise, candidate_noise);
  prior.freedom = std::min(prior.freedom, kMaxPriorFreedom);
  const bool use_prior =
      prior.freedom > 0 && pooled.variance <= kMaxVarianceOverPrior * prior.variance;
  if (use_prior) pooled = Pooled(pooled, prior);

  // Student's pooled variance serves if the sides are similar, if there is a prior, or if a side
  // has too few times for a variance of its own. Otherwise this is Welch's interval.
  const double smaller = std::min(base_noise.variance, candidate_noise.variance);
  const double larger = std::max(base_noise.variance, candidate_noise.variance);
  const bool similar =
      base.size() == candidate.size() && larger <= kMaxPooledVarianceRatio * smaller;
  const bool pool = similar || use_prior || base_noise.freedom == 0 || candidate_noise.freedom == 0;
  if (pool) {
    base_noise = pooled;
    candidate_noise = pooled;
  }
  // The variances of the two means, and of their difference.
  const double base_variance = base_noise.variance / static_cast<double>(base.size());
  const double candidate_variance =
      candidate_noise.variance / static_cast<double>(candidate.size());
  const double variance = base_variance + candidate_variance;
  double freedom = pooled.freedom;
  if (!pool && variance != 0) {
    // The Welch-Satterthwaite equation.
    freedom = variance * variance /
              (base_variance * base_variance / base_noise.freedom +
               candidate_variance * candidate_variance / candidate_noise.freedom);
  }
  return Estimate{.change = MeanLog(candidate) - MeanLog(base),
                  .standard_error = std::sqrt(variance),
                  .freedom = freedom,
                  .resolution = resolution,
                  .processes = static_cast<int>(std::min(base.size(), candidate.size()))};
}

std::optional<Estimate> EstimatePairedChange(std::span<const LoadTimes> processes,
                                             double resolution, std::optional<double> other_ratio) {
  if (processes.empty()) return std::nullopt;
  Noise between_loads;
  std::vector<double> ratios;
  // The sum over the processes of the variance of a log ratio, in units of the loads' variance.
  double variance_factor = 0;
  int loads = 0;
  for (const LoadTimes& process : processes) {
    std::vector<double> same_code(process.base.size() + 1, process.control);
    std::ranges::copy(process.base, same_code.begin());
    if (process.base.empty() || !ArePositive(same_code) || !ArePositive(process.candidate))
      return std::nullopt;
    between_loads = Pooled(between_loads, Pooled(NoiseOf(same_code), NoiseOf(process.candidate)));
    ratios.push_back(std::exp(MeanLog(process.candidate) - MeanLog(process.base)));
    variance_factor += 1.0 / static_cast<double>(process.base.size()) +
                       1.0 / static_cast<double>(process.candidate.size());
    loads += static_cast<int>(std::min(process.base.size(), process.candidate.size()));
  }
  Estimate estimate{.change = MeanLog(ratios), .resolution = resolution, .processes = loads};
  if (ratios.size() == 1 && other_ratio) ratios = {ratios[0], *other_ratio};
  const Noise between_processes = NoiseOf(ratios);
  if (between_processes.freedom == 0) return estimate;

  // A nested analysis of variance: the ratios vary at least as much as their loads imply.
  const auto count = static_cast<double>(processes.size());
  const double implied =
      (between_loads.variance + kMinLoadDeviation * kMinLoadDeviation) * variance_factor / count;
  estimate.standard_error = std::sqrt(std::max(implied, between_processes.variance) / count);
  const double negligible = std::pow(kNegligibleDisagreement * estimate.change, 2);
  const bool processes_disagree =
      between_processes.variance > std::max(kMaxVarianceOverLoads * implied, negligible);
  estimate.freedom = between_processes.freedom + (processes_disagree ? 0 : between_loads.freedom);
  return estimate;
}

double Mean(std::span<const double> values) {
  if (values.empty()) return 0;
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto upper = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, upper);
  if (values.size() % 2 == 1) return *upper;
  return (*std::max_element(values.begin(), upper) + *upper) / 2;
}

}  // namespace warpwatch
