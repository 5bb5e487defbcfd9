// The durations of one kernel's launches with one shape, in bounded memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

namespace warpwatch {

// The count, sum, minimum and maximum are exact. Quantiles are exact up to kReservoirSize launches,
// and beyond that come from a uniform random sample (reservoir sampling).
class LaunchTimes {
 public:
  static constexpr std::size_t kReservoirSize = 1024;

  void Add(std::uint64_t ns) {
    ++count_;
    sum_ += ns;
    min_ = std::min(min_, ns);
    max_ = std::max(max_, ns);
    if (reservoir_.size() < kReservoirSize) {
      reservoir_.push_back(ns);
      return;
    }
    const std::uint64_t position = random_() % count_;
    if (position < kReservoirSize) reservoir_[position] = ns;
  }

  std::uint64_t count() const { return count_; }
  std::uint64_t sum() const { return sum_; }

  // Returns the minimum, the 10th, 50th and 90th percentiles, and the maximum. Percentiles are
  // interpolated linearly. At least one launch must have been added.
  std::array<double, 5> Quantiles() const {
    std::vector<std::uint64_t> sorted = reservoir_;
    std::ranges::sort(sorted);
    const auto quantile = [&](double fraction) {
      const double position = fraction * static_cast<double>(sorted.size() - 1);
      const auto below = static_cast<std::size_t>(position);
      const std::size_t above = std::min(below + 1, sorted.size() - 1);
      const double weight = position - static_cast<double>(below);
      return static_cast<double>(sorted[below]) +
             weight * static_cast<double>(sorted[above] - sorted[below]);
    };
    return {static_cast<double>(min_), quantile(0.1), quantile(0.5), quantile(0.9),
            static_cast<double>(max_)};
  }

 private:
  std::uint64_t count_ = 0;
  std::uint64_t sum_ = 0;
  std::uint64_t min_ = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t max_ = 0;
  std::vector<std::uint64_t> reservoir_;
  std::minstd_rand random_;
};

}  // namespace warpwatch
