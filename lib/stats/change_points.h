// Change point detection: finds steps and drift in a time series with PELT (Killick, Fearnhead and
// Eckley, 2012). docs/history.md describes the rule.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "lib/stats/series_noise.h"

namespace warpwatch {

// A segment: the observations between two change points.
struct SeriesSegment {
  // The positions of the observations in the series, excluding spikes.
  std::vector<std::size_t> members;
  // The median of their values.
  double level = 0;
};

struct Segmentation {
  // The estimated standard deviation of an observation around its segment's level.
  double noise = 0;
  std::vector<SeriesSegment> segments;
};

// `typical_noise` is as in EstimateNoise.
Segmentation SegmentSeries(std::span<const Observation> series, double typical_noise = 0);

// A change for the worse, and so a suspected regression.
struct AdverseChange {
  // Positions in the series.
  std::size_t last_good = 0;
  std::size_t first_bad = 0;
  // Levels, in the units of Observation::value.
  double before = 0;
  double after = 0;
  // The rise was gradual: its last step is less than two thirds of the whole.
  bool drift = false;
  // Only the newest observation shows the rise, so it may be a spike.
  bool lone = false;
};

// The smallest rise in Observation::value that is reported. `threshold` is the smallest relative
// change that matters, such as 0.01.
double MinReportedRise(double threshold, bool marked);

// Returns the changes for the worse that begin after position `from`, oldest first.
std::vector<AdverseChange> FindAdverseChanges(std::span<const Observation> series, double threshold,
                                              std::size_t from = 0, double typical_noise = 0);

}  // namespace warpwatch
