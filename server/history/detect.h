// Searches one track's results for changes for the worse, and for recoveries. It uses no database.
#pragma once

#include <optional>

#include "lib/compare/measure.h"
#include "lib/history/result_table.h"
#include "lib/stats/change_points.h"
#include "server/store/regressions.h"

namespace warpwatch {

// How many of a sweep's latest nights are searched, however long its history is.
inline constexpr std::int64_t kWindow = 180;
// A series has ended once this many entries in a row lack it. An import may just not include it.
inline constexpr int kNightsUntilGone = 2;
inline constexpr int kImportsUntilGone = 10;

// A series' values in the form that change-point detection takes.
struct Observed {
  std::vector<Observation> observations;
  // For each observation, its position among the table's entries.
  std::vector<std::size_t> entries;
  // As Observation::resolution, if the values are round figures that may or may not be exact.
  double possible_resolution = 0;
};

class Detector {
 public:
  // `known` are the track's changes that already belong to regressions. They are not found again.
  Detector(const ResultTable& table, std::vector<FiledSuspect> known);

  // Each suspect names its last good and its first bad entry.
  std::vector<v1::Suspect> Suspects() const;

  // How the series stopped being bad after `since`; no value if it has not. If `gpu_uuid` is given,
  // only that GPU's results count.
  std::optional<Ending> EndingOf(const v1::Suspect& suspect, absl::Time since,
                                 const std::string& gpu_uuid = "") const;

  // Whether a known suspect's recovery was too short to count after all.
  bool HasRelapsed(const FiledSuspect& filed) const;

  // Whether the newest entry shows the suspect's kernel to be bad.
  bool StillShows(const v1::Suspect& suspect) const;

  // As StillShows, but also if the kernel has recovered only in part.
  bool IsStillWorse(const FiledSuspect& filed) const;

  // The value that a slowdown should report from now on, if it has partly recovered, or has lost
  // such a recovery again. No value if what it reports still holds.
  std::optional<double> NewLevelOf(const FiledSuspect& filed) const;

  // Whether the newest entry has a result for the suspect's kernel.
  bool HasNewestResult(const v1::Suspect& suspect) const;

  // Whether a night should act on the suspect: it began lately, and the newest result still shows
  // it.
  bool IsCurrent(const v1::Suspect& suspect) const;

  Observed Observe(const SeriesColumn& column) const;

 private:
  absl::Time TimeOf(std::size_t entry) const;
  Observed ObserveLatestWorkload(const SeriesColumn& column) const;
  // How far above its good value a slowdown may stay and have recovered, as a logarithm.
  double AllowedRemainder(const SeriesColumn& column, const v1::Suspect& suspect) const;
  // The three newest values before the series' next known slowdown. Empty unless all are still bad.
  std::vector<double> LastBadValues(const FiledSuspect& filed) const;
  void FindSlower(const SeriesColumn& column, std::vector<v1::Suspect>& found) const;
  void FindWorseResource(const SeriesColumn& column, const MeasureInfo& resource,
                         std::vector<v1::Suspect>& found) const;
  void FindBroken(const SeriesColumn& column, std::vector<v1::Suspect>& found) const;
  bool SameLaunches(std::size_t good, std::size_t bad) const;
  // Null if no change of that measure is known in the series.
  const FiledSuspect* NewestKnown(const SeriesColumn& column, Measure measure) const;
  v1::Suspect SuspectOf(const SeriesColumn& column, Measure measure, std::size_t good,
                        std::size_t bad) const;

  const ResultTable& table_;
  // Keyed by the number of a column's newest series.
  std::multimap<std::int64_t, FiledSuspect> known_;
  // Keyed by the number of each of a column's series.
  std::map<std::int64_t, const SeriesColumn*> columns_;
  // For each entry, numbers that are equal where the tools, the workloads or the GPUs are.
  std::vector<int> tools_;
  std::vector<int> workloads_;
  std::vector<int> machines_;
  double typical_noise_ = 0;
};

// Whether both are about one measure of one kernel on one GPU model, in whatever lanes.
bool IsSameKernel(const v1::Suspect& a, const v1::Suspect& b);

// Where a value lies between the suspect's good value (0) and its bad value (1), on a log scale.
double ShareShownBy(double value, const v1::Suspect& suspect);

// The value's logarithm, with its sign chosen so that larger is worse.
double Badness(const SeriesColumn& column, double value);

}  // namespace warpwatch
