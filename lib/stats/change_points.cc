#include "lib/stats/change_points.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "lib/stats/interval.h"

namespace warpwatch {
namespace {

// PELT's penalty for a change point, in units of the noise variance. A step must be about 5
// standard errors high, or 3.5 at a marked observation.
constexpr double kPenalty = 25;
constexpr double kMarkedPenalty = 12;
// Without a mark, a rise must exceed 2% to be reported, even if the threshold is lower.
constexpr double kMinUnmarkedRise = 0.02;
// A difference between neighbours of more than this many standard deviations is a jump.
constexpr double kJumpDeviations = 4;
constexpr double kMinRoundedUnits = 1.5;
// A segment with this many observations is a level that the series really had.
constexpr std::size_t kLongSegment = 4;
// The running median takes this many observations on each side.
constexpr std::size_t kHalfWindow = 7;

// Whether observation `i` jumps away from both of its neighbours. The newest observation has only
// one neighbour. So has the oldest, which is an outlier only if it is the higher of the two.
bool IsOutlier(std::span<const Observation> series, std::size_t i, double noise) {
  const auto rise_to = [&](std::size_t k) {
    return (series[k].value - series[k - 1].value) / noise;
  };
  const auto jumps_to = [&](std::size_t k) { return std::abs(rise_to(k)) > kJumpDeviations; };
  if (i == 0) return series.size() > 1 && rise_to(1) < -kJumpDeviations;
  if (!jumps_to(i)) return false;
  if (i + 1 == series.size()) return true;
  // An observation partway up to a lasting level is a step of its own.
  const bool is_intermediate_step =
      rise_to(i) > 0 && rise_to(i + 1) > 0 && i + 2 < series.size() && !jumps_to(i + 2);
  return jumps_to(i + 1) && !is_intermediate_step;
}

// The positions that remain after dropping spikes, which are short runs of outliers. A longer run
// is kept, because it means that the series has become erratic.
std::vector<std::size_t> WithoutSpikes(std::span<const Observation> series, double noise) {
  constexpr std::size_t kMaxSpikeLength = 2;
  std::vector<std::size_t> kept;
  std::size_t start = 0;
  while (start < series.size()) {
    std::size_t outliers = 0;
    while (start + outliers < series.size() && IsOutlier(series, start + outliers, noise))
      ++outliers;
    // The whole series is never dropped, so that there is always a segment.
    const bool is_spike = outliers > 0 && outliers <= kMaxSpikeLength && outliers < series.size();
    const std::size_t end = start + std::max<std::size_t>(outliers, 1);
    if (!is_spike) {
      for (std::size_t i = start; i < end; ++i) kept.push_back(i);
    }
    start = end;
  }
  return kept;
}

// PELT with a squared-error cost. `penalties[i]` is the cost of starting a segment at `i`. Element
// `n` of the result is the start of the last segment in the best segmentation of `n` values.
std::vector<std::size_t> Pelt(const std::vector<double>& values,
                              const std::vector<double>& penalties) {
  const std::size_t size = values.size();
  // Prefix sums, and the optimal cost of each prefix.
  std::vector<double> sums(size + 1), squares(size + 1), best(size + 1);
  std::vector<std::size_t> starts(size + 1), candidates;
  for (std::size_t end = 1; end <= size; ++end) {
    sums[end] = sums[end - 1] + values[end - 1];
    squares[end] = squares[end - 1] + values[end - 1] * values[end - 1];
    const auto cost = [&](std::size_t start) {
      const double sum = sums[end] - sums[start];
      return best[start] + penalties[start] + squares[end] - squares[start] -
             sum * sum / static_cast<double>(end - start);
    };
    candidates.push_back(end - 1);
    best[end] = std::numeric_limits<double>::infinity();
    for (const std::size_t start : candidates) {
      const double total = cost(start);
      if (total < best[end]) {
        best[end] = total;
        starts[end] = start;
      }
    }
    // Pruning: a start that is worse by more than the largest penalty can never become optimal.
    std::erase_if(candidates,
                  [&](std::size_t start) { return cost(start) > best[end] + kPenalty; });
  }
  return starts;
}

// Each observation's residual from a centred running median.
std::vector<double> MedianResiduals(std::span<const Observation> series) {
  std::vector<double> residuals;
  for (std::size_t i = 0; i < series.size(); ++i) {
    const std::size_t begin = i - std::min(i, kHalfWindow);
    const std::size_t end = std::min(i + kHalfWindow + 1, series.size());
    std::vector<double> window;
    for (std::size_t k = begin; k < end; ++k) window.push_back(series[k].value);
    residuals.push_back(series[i].value - Median(window));
  }
  return residuals;
}

// Tests a step against the series' own empirical distribution, since a bimodal kernel often departs
// from its level by chance. If a fraction p of the earlier residuals exceed half the step, then a
// segment of n such observations has the p-value p^n.
bool IsSignificant(const std::vector<double>& residuals, const SeriesSegment& segment,
                   double step) {
  constexpr double kSignificanceLevel = 1e-4;
  // One exceedance is an isolated outlier, and gives no usable estimate of p.
  constexpr int kMinExceedances = 2;
  const auto earlier = std::span(residuals).first(segment.members.front());
  const auto exceedances =
      std::ranges::count_if(earlier, [&](double residual) { return residual / step > 0.5; });
  if (exceedances < kMinExceedances) return true;
  const double rate = static_cast<double>(exceedances) / static_cast<double>(earlier.size());
  return std::pow(rate, segment.members.size()) < kSignificanceLevel;
}

// A kernel with two speeds has a large error on the nights that drew both, and a small one on
// others.
bool IsWithinOwnError(std::span<const Observation> series, const SeriesSegment& segment,
                      double step) {
  constexpr double kMinStandardErrors = 3.5;
  double squares = 0;
  for (const std::size_t i : segment.members) squares += series[i].error * series[i].error;
  const double error = std::sqrt(squares) / static_cast<double>(segment.members.size());
  return std::abs(step) < kMinStandardErrors * error;
}

// A running median misses a level that lasts less than half its window. Once that level is
// accepted, it must not count as chance against the next change.
void ForgetChange(std::span<const Observation> series, const SeriesSegment& segment,
                  std::vector<double>& residuals) {
  if (segment.members.size() < kLongSegment || segment.members.size() > kHalfWindow) return;
  for (const std::size_t i : segment.members) residuals[i] = series[i].value - segment.level;
}

// Whether any observation in (earlier, later] is marked.
bool HasMarkBetween(std::span<const Observation> series, std::size_t earlier, std::size_t later) {
  return std::ranges::any_of(series.subspan(earlier + 1, later - earlier), &Observation::marked);
}

// Whether segment `i` is a lasting level. A segment of one observation is lasting only if it is
// above `baseline`, and the next two observations keep at least half of that rise.
bool Persists(const std::vector<SeriesSegment>& segments, std::size_t i, double baseline) {
  if (segments[i].members.size() > 1) return true;
  const double rise = segments[i].level - baseline;
  const auto stays_up = [&](std::size_t later) {
    return later < segments.size() && segments[later].level - baseline > rise / 2;
  };
  return rise > 0 && stays_up(i + 1) && (segments[i + 1].members.size() > 1 || stays_up(i + 2));
}

// Whether `segment` is a short drop after a long segment, with no mark to explain it. Such a dip is
// taken for chance, so that the return from it does not count as a regression.
bool IsUnexplainedDip(std::span<const Observation> series, const SeriesSegment& previous,
                      const SeriesSegment& segment, double baseline) {
  return segment.level < baseline && segment.members.size() < kLongSegment &&
         previous.members.size() >= kLongSegment &&
         !HasMarkBetween(series, previous.members.back(), segment.members.front());
}

// The position at which the change from `previous` to `segment` began. That can be before the
// segment's first member, because the first observations of a change may look like a spike. The
// search backwards stops at a marked observation, and at the position after `from`.
std::size_t ChangeStart(std::span<const Observation> series, const SeriesSegment& previous,
                        const SeriesSegment& segment, std::size_t from) {
  const std::size_t earliest = std::max(previous.members.back(), from) + 1;
  const double midpoint = (previous.level + segment.level) / 2;
  std::size_t start = segment.members.front();
  while (start > earliest && series[start - 1].value > midpoint && !series[start].marked) --start;
  return start;
}

// A jump in the newest observation alone, above the last lasting segment.
std::optional<AdverseChange> FindJumpAtEnd(std::span<const Observation> series,
                                           const SeriesSegment& segment, double noise,
                                           double threshold) {
  const std::size_t last = series.size() - 1;
  const double rise = series[last].value - segment.level;
  const double min_rise =
      std::max(MinReportedRise(threshold, series[last].marked), kJumpDeviations * noise);
  const bool is_jump = segment.members.back() < last && rise > min_rise &&
                       series[last - 1].value < segment.level + rise / 2;
  if (!is_jump) return std::nullopt;
  return AdverseChange{.last_good = last - 1,
                       .first_bad = last,
                       .before = segment.level,
                       .after = series[last].value,
                       .lone = true};
}

}  // namespace

Segmentation SegmentSeries(std::span<const Observation> series, double typical_noise) {
  Segmentation found{.noise = EstimateNoise(series, typical_noise)};
  const std::vector<std::size_t> kept = WithoutSpikes(series, found.noise);
  std::vector<double> standardized, penalties;
  for (std::size_t i = 0; i < kept.size(); ++i) {
    standardized.push_back((series[kept[i]].value - series[0].value) / found.noise);
    const bool marked = i > 0 && HasMarkBetween(series, kept[i - 1], kept[i]);
    penalties.push_back(marked ? kMarkedPenalty : kPenalty);
  }
  const std::vector<std::size_t> starts = Pelt(standardized, penalties);
  for (std::size_t end = kept.size(); end > 0; end = starts[end]) {
    SeriesSegment& segment = found.segments.emplace_back();
    std::vector<double> values;
    for (std::size_t i = starts[end]; i < end; ++i) {
      segment.members.push_back(kept[i]);
      values.push_back(series[kept[i]].value);
    }
    segment.level = Median(values);
  }
  std::ranges::reverse(found.segments);
  return found;
}

double MinReportedRise(double threshold, bool marked) {
  return std::log1p(marked ? threshold : std::max(threshold, kMinUnmarkedRise));
}

// Each segment is compared with the previous segment, to find steps, and with a baseline, to find
// small steps that add up. The baseline is the best segment since the last regression.
std::vector<AdverseChange> FindAdverseChanges(std::span<const Observation> series, double threshold,
                                              std::size_t from, double typical_noise) {
  if (series.size() < 2) return {};
  const auto [noise, segments] = SegmentSeries(series, typical_noise);
  std::vector<double> residuals =
      segments.size() > 1 ? MedianResiduals(series) : std::vector<double>();
  std::vector<AdverseChange> found;
  const SeriesSegment* baseline = &segments.front();
  const SeriesSegment* previous = baseline;
  for (std::size_t i = 1; i < segments.size(); ++i) {
    const SeriesSegment& segment = segments[i];
    const double step = segment.level - previous->level;
    const double rise = segment.level - baseline->level;
    if (!Persists(segments, i, baseline->level)) continue;
    if (segment.members.size() > 1 && !IsSignificant(residuals, segment, step)) continue;
    if (IsWithinOwnError(series, segment, step)) continue;
    ForgetChange(series, *previous, residuals);
    ForgetChange(series, segment, residuals);
    const bool is_last = i + 1 == segments.size();
    if (!is_last && IsUnexplainedDip(series, *previous, segment, baseline->level)) continue;

    const std::size_t previous_end = previous->members.back();
    const std::size_t start = ChangeStart(series, *previous, segment, from);
    // Rounding can turn the smallest change into one unit.
    const double rounding = kMinRoundedUnits * series[start].resolution;
    const bool marked = HasMarkBetween(series, previous_end, start);
    const bool is_step = step > std::max(rounding, MinReportedRise(threshold, marked));
    const bool regressed =
        is_step || rise > std::max(rounding, MinReportedRise(threshold, /*marked=*/false));
    if (start > from && regressed) {
      const bool drift = !is_step && step < 2 * rise / 3;
      found.push_back({.last_good = drift ? baseline->members.back() : previous_end,
                       .first_bad = start,
                       .before = is_step ? previous->level : baseline->level,
                       .after = segment.level,
                       .drift = drift});
    }
    // The baseline moves to a segment that the caller excluded with `from`, to one that has just
    // been reported, so that no rise is reported twice, and to one that is a new best.
    if (start <= from || regressed || rise < 0) baseline = &segment;
    previous = &segment;
  }
  const std::optional<AdverseChange> jump = FindJumpAtEnd(series, *previous, noise, threshold);
  if (jump && jump->first_bad > from) found.push_back(*jump);
  return found;
}

}  // namespace warpwatch
