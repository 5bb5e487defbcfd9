#include "server/history/past.h"

#include "lib/compare/selection.h"
#include "lib/schedule/dates.h"
#include "lib/variants/differences.h"
#include "lib/variants/values.h"
#include "server/history/detect.h"

namespace warpwatch {
namespace {

constexpr std::uint32_t kMaxSeriesInPage = 100;

v1::TimeSeries SeriesOf(const ResultTable& table, const SeriesColumn& column,
                        const Detector& detector) {
  v1::TimeSeries series = column.series;
  *series.mutable_track() = table.entries.back().track();
  const Observed observed = detector.Observe(column);
  const Segmentation segmentation = SegmentSeries(observed.observations);
  if (observed.entries.size() > 1) series.set_noise(segmentation.noise);
  // Keyed by the entry at which each level begins.
  std::map<std::size_t, double> levels;
  for (const SeriesSegment& segment : segmentation.segments) {
    const std::size_t start = levels.empty() ? 0 : observed.entries[segment.members[0]];
    levels[start] = std::exp(series.higher_is_better() ? -segment.level : segment.level);
  }
  const v1::Entry* previous = nullptr;
  // The kernel's name at the latest point that had a result.
  std::string name;
  for (std::size_t i = 0; i < table.entries.size(); ++i) {
    const v1::Entry& entry = table.entries[i];
    if (!column.cells[i].present() && WhyBroken(entry, column.cells[i]).empty()) continue;
    v1::Point& point = *series.add_points();
    *point.mutable_entry() = entry;
    point.mutable_entry()->clear_track();
    *point.mutable_figures() = column.cells[i].ToFigures();
    if (point.figures().has_value() && !levels.empty())
      point.set_level(std::prev(levels.upper_bound(i))->second);
    if (previous != nullptr) {
      const Differences changes = ChangesBetween(*previous, entry);
      point.mutable_changed()->Assign(changes.begin(), changes.end());
    }
    previous = &entry;
    if (!column.cells[i].present()) continue;
    const std::string former_name = std::exchange(name, column.SeriesAt(i).name());
    if (!former_name.empty() && former_name != name)
      *point.add_changed() = MakeDifference("signature", former_name, name);
  }
  return series;
}

// A column that joins several series is on the first page that has one of them. `numbers` are the
// series of this page.
bool IsOnPage(const SeriesColumn& column, const std::vector<std::int64_t>& numbers,
              const v1::GetHistoryRequest& request) {
  bool on_page = false;
  for (const v1::TimeSeries* series : column.StoredSeries()) {
    if (series->series() <= request.cursor() && NameHas(series->name(), request.kernel()))
      return false;
    on_page |= std::ranges::count(numbers, series->series()) > 0;
  }
  return on_page;
}

absl::StatusOr<v1::GetHistoryResponse> ReadPage(Transaction& transaction,
                                                const v1::GetHistoryRequest& request) {
  const std::uint32_t limit =
      request.limit() == 0 ? kMaxSeriesInPage : std::min(request.limit(), kMaxSeriesInPage);
  const absl::Time since = request.has_since() ? ToTime(request.since()) : absl::InfinitePast();
  const absl::Time until = request.has_until() ? ToTime(request.until()) : absl::InfiniteFuture();
  // The extra series only shows whether there is another page.
  std::map<std::int64_t, std::int64_t> found = FindSeries(transaction, request, limit + 1);
  if (found.empty()) RETURN_IF_ERROR(CheckSuite(transaction, request.suite()));
  v1::GetHistoryResponse page;
  if (found.size() > limit) {
    found.erase(found.rbegin()->first);
    page.set_cursor(found.rbegin()->first);
  }
  std::map<std::int64_t, std::vector<std::int64_t>> series_by_track;
  for (const auto& [series, track] : found) series_by_track[track].push_back(series);
  // The key is the tracks that form one history.
  std::map<std::vector<std::int64_t>, std::vector<std::int64_t>> series_by_history;
  for (const auto& [track, numbers] : series_by_track) {
    std::ranges::copy(
        numbers, std::back_inserter(series_by_history[TracksOfOneHistory(transaction, track)]));
  }
  for (const auto& [tracks, numbers] : series_by_history) {
    const ResultTable table =
        LoadResults(transaction, EntriesOfTracks(transaction, tracks, since, until), numbers);
    const Detector detector(table, {});
    for (const SeriesColumn& column : table.columns) {
      if (!IsOnPage(column, numbers, request)) continue;
      v1::TimeSeries series = SeriesOf(table, column, detector);
      if (!series.points().empty()) *page.add_series() = std::move(series);
    }
  }
  return page;
}

// Whether one night built one benchmark with one toolkit in two ways along the axis.
bool VariesWithinANight(const Axis& axis, const std::vector<v1::Entry>& entries) {
  std::map<std::tuple<std::int64_t, std::string, std::string, std::string>, std::string>
      first_values;
  return std::ranges::any_of(entries, [&](const v1::Entry& entry) {
    const std::tuple key(entry.job(), entry.track().benchmark(), entry.track().arch(),
                         entry.toolkit());
    const std::string value = RecordedValue(axis, entry);
    return entry.job() != 0 && first_values.emplace(key, value).first->second != value;
  });
}

}  // namespace

absl::Status CheckSuite(Transaction& transaction, const std::string& suite) {
  const Strings suites = SuiteNames(transaction);
  if (suites.empty())
    return absl::NotFoundError(
        "there is no history yet; `warpwatch sweep add` and `warpwatch import` make one");
  if (suite.empty() || std::ranges::count(suites, suite) > 0) return absl::OkStatus();
  return Error(absl::StatusCode::kNotFound, "suite \"{}\" has no history; did you mean \"{}\"?",
               suite, Nearest(suite, suites));
}

absl::StatusOr<v1::GetHistoryResponse> GetHistory(Database& database,
                                                  const v1::GetHistoryRequest& request) {
  return database.With<v1::GetHistoryResponse>(
      [&](Transaction& transaction) { return ReadPage(transaction, request); });
}

std::vector<const Axis*> FurtherSweptAxes(const std::vector<v1::Entry>& entries) {
  std::vector<const Axis*> axes;
  for (const Axis& axis : Axes()) {
    if (axis.id == AxisId::kToolkit || axis.id == AxisId::kFlags) continue;
    if (axis.can_be_swept() && VariesWithinANight(axis, entries)) axes.push_back(&axis);
  }
  return axes;
}

std::map<std::string, std::string> ComparedArchs(const std::vector<v1::Entry>& entries) {
  const auto plain = [](const std::string& arch) {
    return arch.substr(0, arch.find_last_not_of("af") + 1);
  };
  // These three are keyed by an arch without its suffix, and the last also by a time and a suite.
  std::map<std::string, const v1::Entry*> newest;
  std::set<std::string> side_by_side;
  std::map<std::tuple<std::string, std::int64_t, std::string>, std::string> first_archs;
  for (const v1::Entry& entry : entries) {
    const std::string& arch = entry.track().arch();
    const std::tuple key(plain(arch), entry.time().seconds(), entry.track().suite());
    if (first_archs.emplace(key, arch).first->second != arch) side_by_side.insert(plain(arch));
    const v1::Entry*& best = newest[plain(arch)];
    if (best == nullptr || best->time().seconds() < entry.time().seconds()) best = &entry;
  }
  std::map<std::string, std::string> archs;
  for (const v1::Entry& entry : entries) {
    const std::string& arch = entry.track().arch();
    archs[arch] = side_by_side.contains(plain(arch)) ? arch : newest[plain(arch)]->track().arch();
  }
  return archs;
}

std::string LabelAlong(const std::vector<const Axis*>& axes, const v1::Entry& entry) {
  std::string label;
  for (const Axis* axis : axes) {
    const std::string version = RecordedVersion(*axis, entry);
    if (!version.empty()) label += " " + axis->label_prefix + version;
  }
  return label;
}

}  // namespace warpwatch
