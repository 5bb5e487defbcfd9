#include "lib/stats/conviction.h"

#include <algorithm>
#include <cmath>

namespace warpwatch {
namespace {

// A series with two speeds keeps returning to the slower one, which is then no change.
bool WasMostlyGoodBefore(const AdverseChange& change, std::span<const Observation> series) {
  constexpr std::size_t kLatestResults = 7;
  constexpr int kManyDips = 4;
  const double midpoint = (change.before + change.after) / 2;
  const auto is_good = [&](const Observation& each) { return each.value < midpoint; };
  const auto earlier = series.first(change.last_good + 1);
  const auto latest = earlier.last(std::min(earlier.size(), kLatestResults));
  const auto good = std::ranges::count_if(latest, is_good);
  int dips = 0;
  for (std::size_t i = 1; i < earlier.size(); ++i) {
    if (is_good(earlier[i]) && !is_good(earlier[i - 1])) ++dips;
  }
  // If the slower speed is the usual one, a few fast results in a row come by chance.
  if (dips >= kManyDips && 2 * std::ranges::count_if(earlier, is_good) < std::ssize(earlier))
    return good == std::ssize(latest);
  return good >= 2 && 2 * good > std::ssize(latest);
}

}  // namespace

bool IsConvincing(const AdverseChange& change, std::span<const Observation> series,
                  double possible_resolution) {
  const auto later = series.subspan(change.first_bad);
  // The tools changed, which is a reason to expect a change.
  if (later.front().marked) return true;
  if (!WasMostlyGoodBefore(change, series)) return false;

  const double rise = change.after - change.before;
  const double jump = later.front().value - series[change.first_bad - 1].value;
  const bool is_abrupt = jump > 2 * rise / 3 && jump > 1.5 * possible_resolution;
  // Two results may be two spikes, or the crest of a wave.
  const auto is_bad = [&](const Observation& each) {
    return each.value > change.before + rise / 2;
  };
  if (std::ranges::count_if(later.first(std::min<std::size_t>(later.size(), 5)), is_bad) < 3)
    return later.size() >= 2 && is_abrupt && std::abs(later[1].value - later[0].value) < rise / 3;
  // A young series cannot yet show that it has a wave, or that it is rounded.
  constexpr std::size_t kMatureResults = 48;
  constexpr double kLargeRise = 0.09;
  return is_abrupt || series.size() >= kMatureResults || rise > kLargeRise;
}

}  // namespace warpwatch
