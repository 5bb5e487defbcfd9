// The part of Detector that follows a suspect after it was found: whether it lasts, ends or
// returns.
#include <algorithm>
#include <ranges>

#include "lib/schedule/dates.h"
#include "lib/stats/interval.h"
#include "server/history/detect.h"

namespace warpwatch {
namespace {

// A slowdown that began more entries ago than this is history, and no longer news.
constexpr std::ptrdiff_t kRecentEntries = 45;

// Whether one result is as good as the series was before the suspect's change.
bool IsGoodAgain(const SeriesColumn& column, const StoredFigures& result,
                 const v1::Suspect& suspect, double allowed_remainder) {
  const MeasureInfo& info = InfoOf(MeasureOf(suspect));
  if (info.is_resource()) {
    const double now = result.*info.figure;
    return !std::isnan(now) && !IsNotablyWorse(info.measure, suspect.before(), now);
  }
  return Badness(column, result.value) < Badness(column, suspect.before()) + allowed_remainder;
}

// A time has recovered after two good results in a row. Until there are four, two bad results in a
// row undo that, since detection takes so short a dip for chance.
class TimeRecovery {
 public:
  void Add(absl::Time time, bool is_good, bool is_bad) {
    if (is_good && good_in_a_row_ == 0) good_since_ = time;
    good_in_a_row_ = is_good ? good_in_a_row_ + 1 : 0;
    bad_in_a_row_ = is_bad ? bad_in_a_row_ + 1 : 0;
    if (good_in_a_row_ >= 2) since_ = std::min(since_, good_since_);
    if (bad_in_a_row_ >= 2) since_ = absl::InfiniteFuture();
  }

  // The infinite future if it has not recovered.
  absl::Time since() const { return since_; }
  bool is_final() const { return good_in_a_row_ >= 4; }

 private:
  absl::Time since_ = absl::InfiniteFuture();
  absl::Time good_since_;
  int good_in_a_row_ = 0;
  int bad_in_a_row_ = 0;
};

}  // namespace

// It is the threshold, or what noise may hide of a fifth of the slowdown, but at most half of it.
double Detector::AllowedRemainder(const SeriesColumn& column, const v1::Suspect& suspect) const {
  constexpr double kHiddenDeviations = 4;
  const double threshold = table_.entries.back().track().threshold();
  const double slowdown = std::log(suspect.ratio());
  double hidden = MinReportedRise(threshold, /*marked=*/false);
  if (slowdown / 5 > hidden)
    hidden = std::max(hidden, kHiddenDeviations * EstimateNoise(Observe(column).observations));
  return std::min(slowdown / 2, std::max(threshold, std::min(slowdown / 5, hidden)));
}

std::vector<double> Detector::LastBadValues(const FiledSuspect& filed) const {
  constexpr std::size_t kValues = 3;
  const v1::Suspect& suspect = filed.suspect;
  if (!suspect.has_ratio() || filed.blame == Blame::kGpu || !columns_.contains(suspect.series()))
    return {};
  const SeriesColumn& column = *columns_.at(suspect.series());
  absl::Time until = absl::InfiniteFuture();
  const auto [first, end] = known_.equal_range(column.series.series());
  for (const auto& [series, later] : std::ranges::subrange(first, end)) {
    if (later.suspect.has_ratio() && later.since > filed.since)
      until = std::min(until, later.since);
  }
  const double allowed = AllowedRemainder(column, suspect);
  std::vector<double> values;
  for (std::size_t i = column.cells.size(); i-- > 0;) {
    if (TimeOf(i) < filed.since) break;
    if (TimeOf(i) >= until || !(column.cells[i].value > 0)) continue;
    if (IsGoodAgain(column, column.cells[i], suspect, allowed)) break;
    values.push_back(column.cells[i].value);
    if (values.size() == kValues) return values;
  }
  return {};
}

bool Detector::IsStillWorse(const FiledSuspect& filed) const {
  return StillShows(filed.suspect) ||
         (HasNewestResult(filed.suspect) && !LastBadValues(filed).empty());
}

std::optional<double> Detector::NewLevelOf(const FiledSuspect& filed) const {
  // A smaller change in a slowdown's size, as a share of it, is not worth reporting.
  constexpr double kMinChange = 0.15;
  const std::vector<double> values = LastBadValues(filed);
  if (values.empty()) return std::nullopt;
  const v1::Suspect& suspect = filed.suspect;
  const double reported = filed.level ? ShareShownBy(*filed.level, suspect) : 1;
  const bool has_moved = std::ranges::all_of(values, [&](double value) {
    return std::abs(std::min(1.0, ShareShownBy(value, suspect)) / reported - 1) > kMinChange;
  });
  if (!has_moved) return std::nullopt;
  const double level = Median(values);
  return ShareShownBy(level, suspect) < 1 ? level : suspect.after();
}

std::optional<Ending> Detector::EndingOf(const v1::Suspect& suspect, absl::Time since,
                                         const std::string& gpu_uuid) const {
  if (!columns_.contains(suspect.series())) return std::nullopt;
  const SeriesColumn& column = *columns_.at(suspect.series());
  const Measure measure = MeasureOf(suspect);
  std::size_t bad = 0;
  while (bad + 1 < table_.entries.size() && TimeOf(bad) < since) ++bad;
  const double allowed = measure == Measure::kTime ? AllowedRemainder(column, suspect) : 0;
  TimeRecovery recovery;
  std::vector<std::size_t> missing;
  for (std::size_t i = 0; i < column.cells.size(); ++i) {
    const v1::Entry& entry = table_.entries[i];
    const StoredFigures& result = column.cells[i];
    if (TimeOf(i) <= since || (!gpu_uuid.empty() && entry.gpu_uuid() != gpu_uuid)) continue;
    if (!WhyBroken(entry, result).empty()) {
      missing.clear();
      continue;
    }
    if (measure == Measure::kBroken && (column.kind() == SeriesKind::kTotal || result.present()))
      return Ending{TimeOf(i)};
    // A kernel that is compiled but no longer launched has no time either.
    const bool has_time = result.value > 0 && workloads_[i] == workloads_[bad];
    if (!(measure == Measure::kTime ? has_time : result.present())) {
      missing.push_back(i);
      continue;
    }
    missing.clear();
    const bool is_good = IsGoodAgain(column, result, suspect, allowed);
    // One good figure from the compiler is proof.
    if (measure != Measure::kTime && is_good) return Ending{TimeOf(i)};
    recovery.Add(TimeOf(i), is_good, ShareShownBy(result.value, suspect) > 0.5);
    if (recovery.is_final()) break;
  }
  if (recovery.since() != absl::InfiniteFuture()) return Ending{recovery.since()};
  if (std::ssize(missing) < (IsImported(table_) ? kImportsUntilGone : kNightsUntilGone))
    return std::nullopt;
  return Ending{TimeOf(missing.front()), /*gone=*/true};
}

bool Detector::HasRelapsed(const FiledSuspect& filed) const {
  const v1::Suspect& suspect = filed.suspect;
  if (!filed.ending || MeasureOf(suspect) != Measure::kTime || !StillShows(suspect)) return false;
  const SeriesColumn& column = *columns_.at(suspect.series());
  // A rerun has made the relapse a regression of its own.
  if (NewestKnown(column, Measure::kTime)->since > filed.since) return false;
  // A retest with another toolkit also ends a suspect, whose own series then stays bad.
  for (std::size_t i = 0; i < column.cells.size(); ++i) {
    if (TimeOf(i) == filed.ending->time && ShareShownBy(column.cells[i].value, suspect) < 0.5)
      return !EndingOf(suspect, filed.since);
  }
  return false;
}

bool Detector::StillShows(const v1::Suspect& suspect) const {
  if (!columns_.contains(suspect.series())) return false;
  const SeriesColumn& column = *columns_.at(suspect.series());
  const v1::Entry& entry = table_.entries.back();
  const StoredFigures& result = column.cells.back();
  const MeasureInfo& info = InfoOf(MeasureOf(suspect));
  if (info.measure == Measure::kBroken) return !WhyBroken(entry, result).empty();
  if (info.is_resource())
    return IsNotablyWorse(info.measure, suspect.before(), result.*info.figure);
  // It must be nearer to the bad value than to the good one.
  return ShareShownBy(result.value, suspect) > 0.5;
}

bool Detector::HasNewestResult(const v1::Suspect& suspect) const {
  const auto column = columns_.find(suspect.series());
  return column != columns_.end() && column->second->cells.back().present();
}

bool Detector::IsCurrent(const v1::Suspect& suspect) const {
  const auto bad = std::ranges::find(table_.entries, suspect.bad_entry(), &v1::Entry::entry);
  if (EndingOf(suspect, ToTime(bad->time()))) return false;
  if (MeasureOf(suspect) != Measure::kTime) return true;
  return table_.entries.end() - bad <= kRecentEntries && StillShows(suspect);
}

}  // namespace warpwatch
