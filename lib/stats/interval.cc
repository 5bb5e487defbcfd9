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

double Mean(std::span<const double> values) {
  if (values.empty()) return 0;
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace warpwatch
