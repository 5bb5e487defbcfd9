// Estimates how much a time series varies when nothing has changed.
#pragma once

#include <span>
#include <vector>

namespace warpwatch {

struct Observation {
  // The logarithm of the measurement, oriented so that larger is worse.
  double value = 0;
  // The standard error of `value`; 0 if it is unknown.
  double error = 0;
  // Whether a likely cause of change, such as the toolkit, differs from the previous observation.
  // A change point at a marked observation needs less evidence.
  bool marked = false;
  // Identifies the machine that took the measurement.
  int machine = 0;
  // If the measurement was rounded, what one unit in its last digit adds to `value`.
  double resolution = 0;
};

// A robust estimate of the series' standard deviation, which steps and outliers hardly affect.
//
// A `typical_noise` above 0 asks for caution. A short series can look quiet by chance, and is then
// taken to have that noise until it has enough observations to show less. A wave needs less proof.
double EstimateNoise(std::span<const Observation> series, double typical_noise = 0);

// The standard deviation of normal noise, from the absolute differences between pairs of
// observations. It is 0 if they are too few.
double DeviationFromDifferences(std::vector<double> differences);

// The unit to which these positive measurements may have been rounded, such as 0.1. It is 0 if they
// have more than about three digits.
double RoundingUnit(std::span<const double> measurements);

// Whether they go back and forth by just that unit. A round figure that does not may be exact.
bool KeepsMovingBy(double unit, std::span<const double> measurements);

}  // namespace warpwatch
