#include "lib/stats/series_noise.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/stats/interval.h"

namespace warpwatch {
namespace {

// The noise estimate is never below 0.1%. Values are logarithms, so their differences are relative.
constexpr double kMinNoise = 0.001;

double NoiseBetweenNeighbours(std::span<const Observation> series) {
  std::vector<double> consecutive, same_machine;
  std::map<int, double> last_by_machine;
  for (std::size_t i = 0; i < series.size(); ++i) {
    const Observation& observation = series[i];
    if (i > 0) consecutive.push_back(std::abs(observation.value - series[i - 1].value));
    if (last_by_machine.contains(observation.machine))
      same_machine.push_back(std::abs(observation.value - last_by_machine[observation.machine]));
    last_by_machine[observation.machine] = observation.value;
  }
  // A constant offset between machines is not noise, so differences on one machine are preferred
  // when there are enough of them.
  const bool use_same_machine = 2 * same_machine.size() >= consecutive.size();
  return DeviationFromDifferences(use_same_machine ? same_machine : consecutive);
}

// A wave is gradual, so the series is searched for one with its steps taken out.
std::vector<double> WithoutSteps(std::span<const Observation> series, double max_step) {
  std::vector<double> values(series.size());
  for (std::size_t i = 1; i < series.size(); ++i) {
    const double change = series[i].value - series[i - 1].value;
    const bool is_step = series[i].marked || series[i].machine != series[i - 1].machine ||
                         std::abs(change) > max_step;
    values[i] = values[i - 1] + (is_step ? 0 : change);
  }
  return values;
}

// The deviation that shows between values `lag` apart, as a wave's does. Drift goes one way, so it
// is the smaller of what the rises and the falls give.
double NoiseAtLag(const std::vector<double>& values, std::size_t lag) {
  // The 80th percentile of X - Y for independent standard normal X and Y.
  constexpr double kNormal80thPercentile = 1.19;
  std::vector<double> differences;
  for (std::size_t i = lag; i < values.size(); ++i)
    differences.push_back(values[i] - values[i - lag]);
  // One small regression that recovers gives `lag` rises and as many falls, which must stay in the
  // tails.
  constexpr std::size_t kMinDifferences = 20;
  const std::size_t tail = differences.size() / 5;
  if (differences.size() < kMinDifferences || tail < lag) return 0;
  const auto percentile = [&](std::size_t position) {
    std::ranges::nth_element(differences, differences.begin() + static_cast<int>(position));
    return differences[position];
  };
  const double fall = -percentile(tail);
  const double rise = percentile(differences.size() - 1 - tail);
  return std::min(fall, rise) / kNormal80thPercentile;
}

double MedianOf(std::span<const Observation> series, double Observation::* field) {
  std::vector<double> values;
  values.reserve(series.size());
  for (const Observation& observation : series) values.push_back(observation.*field);
  return Median(std::move(values));
}

bool IsMultipleOf(double measurement, double unit) {
  // Measurements are stored as floats.
  constexpr double kTolerance = 1e-6;
  return std::abs(std::remainder(measurement, unit)) < kTolerance * measurement;
}

}  // namespace

// Each divisor is that quantile of |X - Y| for independent standard normal X and Y. The median is
// the more robust choice, and the 70th percentile the more efficient.
double DeviationFromDifferences(std::vector<double> differences) {
  constexpr std::size_t kMinCount = 3;
  constexpr std::size_t kMinCountFor70thPercentile = 40;
  constexpr double kNormalMedian = 0.954;
  constexpr double kNormal70thPercentile = 1.466;
  const std::size_t count = differences.size();
  if (count < kMinCount) return 0;
  std::ranges::sort(differences);
  const double deviation = count < kMinCountFor70thPercentile
                               ? differences[(count - 1) / 2] / kNormalMedian
                               : differences[count * 7 / 10] / kNormal70thPercentile;
  // Small samples underestimate the noise.
  const double correction = 1 + 2 / (static_cast<double>(count) + 1);
  return deviation * correction;
}

double EstimateNoise(std::span<const Observation> series, double typical_noise) {
  double noise = std::max({NoiseBetweenNeighbours(series), MedianOf(series, &Observation::error),
                           MedianOf(series, &Observation::resolution) / 2, kMinNoise});
  // Independent noise is the same at every lag, but for the error of the estimates.
  const bool is_cautious = typical_noise > 0;
  const double min_wave_ratio = is_cautious ? 1.5 : 2;
  constexpr double kMaxWaveStep = 8;
  const std::vector<double> gradual = WithoutSteps(series, kMaxWaveStep * noise);
  double wave = 0;
  for (const std::size_t lag : {3, 6, 9}) wave = std::max(wave, NoiseAtLag(gradual, lag));
  if (wave > min_wave_ratio * noise) noise = wave;
  // About the factor by which one estimate in 10,000 falls short.
  const auto count = static_cast<double>(series.size());
  const double shortfall = 1 + 60 / count;
  return std::max(noise, std::min(typical_noise, noise * shortfall));
}

double RoundingUnit(std::span<const double> measurements) {
  constexpr int kMaxRoundedDigits = 3;
  if (measurements.empty()) return 0;
  double unit = std::pow(10, std::ceil(std::log10(std::ranges::min(measurements))));
  for (int digits = 0; digits <= kMaxRoundedDigits; ++digits, unit /= 10) {
    const auto fits = [&](double measurement) { return IsMultipleOf(measurement, unit); };
    if (std::ranges::all_of(measurements, fits)) return unit;
  }
  return 0;
}

bool KeepsMovingBy(double unit, std::span<const double> measurements) {
  // A regression, its recovery and a relapse make three.
  constexpr int kMinMoves = 4;
  int moves = 0;
  for (std::size_t i = 1; i < measurements.size(); ++i) {
    if (std::lround(std::abs(measurements[i] - measurements[i - 1]) / unit) == 1) ++moves;
  }
  return moves >= kMinMoves;
}

}  // namespace warpwatch
