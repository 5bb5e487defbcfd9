// The detection rules of Conbench and Perfherder. Each takes a series in which larger is worse, and
// returns the nights on which it raises an alert.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "lib/stats/interval.h"

namespace warpwatch {

// No alert is raised during the first nights, so that every rule has some history.
inline constexpr int kWarmUpNights = 30;

// Alerts when a result is five standard deviations above the mean of up to 100 earlier results.
// Consecutive such nights count as one alert.
inline std::vector<int> ConbenchAlerts(const std::vector<double>& values) {
  const int nights = static_cast<int>(values.size());
  constexpr int kMaxHistory = 100;
  constexpr double kMinZScore = 5;
  std::vector<int> alerts;
  int last_outlier = 0;
  for (int night = kWarmUpNights; night < nights; ++night) {
    const int count = std::min(night, kMaxHistory);
    const std::span before = std::span(values).subspan(night - count, count);
    const double mean = Mean(before);
    const double deviation = mean * std::sqrt(NoiseOf(before).variance);
    if (values[night] - mean <= kMinZScore * deviation) continue;
    if (last_outlier != night - 1) alerts.push_back(night);
    last_outlier = night;
  }
  return alerts;
}

struct WeightedWindow {
  double mean = 0;
  double variance_of_mean = 0;
};

// Summarizes `count` values, starting at `first` and moving in `direction` (1 or -1). The weights
// fall linearly with the distance from `first`.
inline WeightedWindow WeighWindow(const std::vector<double>& values, int first, int direction,
                                  int count) {
  const double total_weight = count * (count + 1) / 2.0;
  double mean = 0;
  for (int i = 0; i < count; ++i)
    mean += values[first + direction * i] * (count - i) / total_weight;
  double squares = 0;
  for (int i = 0; i < count; ++i) squares += std::pow(values[first + direction * i] - mean, 2);
  return {.mean = mean, .variance_of_mean = squares / (count - 1) / count};
}

// For each night, computes Welch's t between the 12 nights that start there and the 12 to 24 nights
// before. A night is a regression if its t is above 7 and a local maximum, and the slowdown is at
// least 2%. The alert comes when the last of the 12 nights is available.
inline std::vector<int> PerfherderAlerts(const std::vector<double>& values) {
  const int nights = static_cast<int>(values.size());
  constexpr int kNightsAfter = 12;
  constexpr int kMinNightsBefore = 12;
  constexpr int kMaxNightsBefore = 24;
  constexpr double kMinT = 7;
  constexpr double kMinRatio = 1.02;
  std::vector<double> t(nights), ratios(nights);
  int nights_since_change = kMinNightsBefore;
  for (int night = kMinNightsBefore; night + kNightsAfter <= nights; ++night) {
    const int nights_before = std::clamp(nights_since_change, kMinNightsBefore, kMaxNightsBefore);
    const WeightedWindow before = WeighWindow(values, night - 1, -1, nights_before);
    const WeightedWindow after = WeighWindow(values, night, 1, kNightsAfter);
    t[night] = std::abs(after.mean - before.mean) /
               std::sqrt(before.variance_of_mean + after.variance_of_mean);
    ratios[night] = Mean(std::span(values).subspan(night, kNightsAfter)) /
                    Mean(std::span(values).subspan(night - nights_before, nights_before));
    nights_since_change = t[night] > kMinT ? 0 : nights_since_change + 1;
  }
  std::vector<int> alerts;
  for (int night = kWarmUpNights; night + kNightsAfter < nights; ++night) {
    const bool is_peak = t[night] >= t[night - 1] && t[night] >= t[night + 1];
    if (t[night] > kMinT && is_peak && ratios[night] >= kMinRatio)
      alerts.push_back(night + kNightsAfter - 1);
  }
  return alerts;
}

}  // namespace warpwatch
