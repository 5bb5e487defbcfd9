// The durations of one kernel's launches with one shape, in bounded memory.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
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

// The same launches, grouped into bands of similar duration. Replay picks launches from each band,
// since launches of one shape may differ in work.
class LaunchBands {
 public:
  static constexpr std::size_t kMaxOrdinals = 8;

  struct Band {
    std::uint64_t count = 0;
    std::uint64_t sum_ns = 0;
    // The ordinals of its first launches. The launches of a graph have none.
    std::vector<std::uint32_t> ordinals;
  };

  // Counts a launch that belongs to no band, so that the ordinals of later ones are right.
  void Skip() { ++next_ordinal_; }

  void Add(std::uint64_t ns, bool in_graph) {
    constexpr double kBandsPerDoubling = 8;
    Band& band = bands_[static_cast<int>(kBandsPerDoubling * std::log2(ns))];
    ++band.count;
    band.sum_ns += ns;
    if (in_graph) return;
    if (band.ordinals.size() < kMaxOrdinals) band.ordinals.push_back(next_ordinal_);
    ++next_ordinal_;
  }

  const std::map<int, Band>& bands() const { return bands_; }

 private:
  std::map<int, Band> bands_;
  std::uint32_t next_ordinal_ = 0;
};

}  // namespace warpwatch
