// Confidence intervals for the ratio of two samples of times.
#pragma once

#include <optional>
#include <span>
#include <vector>

namespace warpwatch {

// The variance of log times between processes.
struct Noise {
  double variance = 0;
  // Degrees of freedom; 0 if the variance is unknown.
  double freedom = 0;
};

// The sample variance. It is unknown unless there are at least two times, all of them positive.
Noise NoiseOf(std::span<const double> times);
// The pooled variance: the mean of the two, weighted by degrees of freedom.
Noise Pooled(const Noise& a, const Noise& b);

struct Estimate {
  // The logarithm of the ratio of geometric means, candidate over base.
  double change = 0;
  double standard_error = 0;
  // Degrees of freedom of the standard error.
  double freedom = 0;
  // The clock's resolution as a fraction of the times. It widens every interval, because readings
  // that all fall on the same tick have no variance but are not exact.
  double resolution = 0;
  // The size of the smaller sample.
  int processes = 0;
  // A smaller change than this needs more processes, however narrow its interval.
  double min_change = 0;

  // The half-width of the two-sided t interval with confidence 1 - alpha, plus the resolution.
  // Infinite if there are no degrees of freedom.
  double Margin(double alpha) const;
};

// Each time must come from a separate process, so that the times are independent.
//
// `prior` is the variance seen in earlier runs. It is pooled with the samples' variance, unless the
// samples are clearly noisier. Returns nullopt if a side is empty or a time is not positive.
std::optional<Estimate> EstimateChange(std::span<const double> base,
                                       std::span<const double> candidate, double resolution = 0,
                                       Noise prior = {});

// The times of two builds on the same launches in one process. Each time comes from a separate load
// of a build's code.
struct LoadTimes {
  std::vector<double> base;
  std::vector<double> candidate;
  // One more load of the base, which the program made itself. It shows only how much loads vary.
  double control = 0;
};

// The interval covers the variation between loads and between processes, so it needs two processes.
// With only one, `other_ratio` stands in for the second: it is the same ratio, as other processes
// measured it in another way. Estimate::processes counts the loads of a side. Returns nullopt if
// there is no process, or if a time is not positive.
std::optional<Estimate> EstimatePairedChange(std::span<const LoadTimes> processes,
                                             double resolution, std::optional<double> other_ratio);

// Both functions return 0 if there are no values.
double Mean(std::span<const double> values);
double Median(std::vector<double> values);

}  // namespace warpwatch
