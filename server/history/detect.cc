#include "server/history/detect.h"

#include <algorithm>
#include <ranges>

#include "lib/schedule/dates.h"
#include "lib/stats/conviction.h"
#include "lib/stats/interval.h"
#include "lib/variants/values.h"

namespace warpwatch {
namespace {

// The relative error that is assumed for a result of a single process.
constexpr double kUnknownError = 0.003;
// Known drift is reported again once it has gone this much further, as a logarithm.
constexpr double kFurtherDrift = 0.1;
// A GPU is an outlier if it is this many standard deviations slower than the others.
constexpr double kOutlierDeviations = 5;

double ValueOfBadness(const SeriesColumn& column, double badness) {
  return std::exp(column.series.higher_is_better() ? -badness : badness);
}

// Finds whether the two newest results of the newest GPU are both well above other GPUs' results.
std::optional<AdverseChange> FindSlowGpu(std::span<const Observation> series, double threshold) {
  std::vector<std::size_t> own;
  std::vector<double> others;
  std::size_t newest_other = 0;
  // Go back until there are two results of the newest GPU and three of other GPUs.
  for (std::size_t i = series.size(); i-- > 0 && (own.size() < 2 || others.size() < 3);) {
    if (series[i].machine == series.back().machine) {
      own.push_back(i);
    } else {
      newest_other = std::max(newest_other, i);
      others.push_back(series[i].value);
    }
  }
  if (own.size() < 2 || others.empty() || newest_other < own[1]) return std::nullopt;
  const double level = std::max(Median(others), series[newest_other].value);
  const double after = std::min(series[own[0]].value, series[own[1]].value);
  const double rise = after - level;
  if (rise < MinReportedRise(threshold, /*marked=*/false) ||
      rise < kOutlierDeviations * SegmentSeries(series).noise)
    return std::nullopt;
  return AdverseChange{newest_other, own[0], level, after};
}

// Drift that continues is a single worsening.
void MergeDrift(std::vector<AdverseChange>& worsenings) {
  for (std::size_t i = worsenings.size(); i-- > 1;) {
    if (!worsenings[i].drift || !worsenings[i - 1].drift) continue;
    worsenings[i - 1].after = worsenings[i].after;
    worsenings.erase(worsenings.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

// A change's estimated position can move as more nights come in, so it is recognised by its level.
bool IsAlreadyFiled(const SeriesColumn& column, const AdverseChange& worsening,
                    const FiledSuspect* known, double least_rise) {
  if (known == nullptr || !known->lasts) return false;
  const double further = worsening.after - Badness(column, known->suspect.after());
  if (known->blame != Blame::kGpu && further < least_rise) return true;
  return worsening.drift && known->suspect.drift() && further < kFurtherDrift;
}

// The source is left out: it changes on most nights, so a change in it hints at no step.
std::string ToolsOf(const v1::Entry& entry) {
  Strings values;
  for (const Axis& axis : Axes()) {
    if (axis.id != AxisId::kSource) values.push_back(RecordedValue(axis, entry));
  }
  return fmt::to_string(fmt::join(values, "\n"));
}

bool IsImported(const ResultTable& table) {
  return !table.entries.empty() && table.entries.back().job() == 0;
}

// The noise that a young imported series is taken to have: that of the table's series together, and
// at least 1%. A night's suspect needs no such caution, since a rerun confirms it.
double TypicalNoise(const ResultTable& table) {
  constexpr double kMinTypicalNoise = 0.01;
  constexpr std::size_t kSampledEntries = 12;
  if (!IsImported(table)) return 0;
  std::vector<double> differences;
  for (const SeriesColumn& column : table.columns) {
    const auto cells = std::span(column.cells).last(std::min(kSampledEntries, column.cells.size()));
    for (std::size_t i = 1; i < cells.size(); ++i) {
      const double difference = std::abs(std::log(cells[i].value / cells[i - 1].value));
      if (std::isfinite(difference)) differences.push_back(difference);
    }
  }
  return std::max(kMinTypicalNoise, DeviationFromDifferences(std::move(differences)));
}

}  // namespace

Detector::Detector(const ResultTable& table, std::vector<FiledSuspect> known)
    : table_(table), typical_noise_(TypicalNoise(table)) {
  for (const SeriesColumn& column : table.columns) {
    for (const v1::TimeSeries* stored : column.StoredSeries()) columns_[stored->series()] = &column;
  }
  for (FiledSuspect& filed : known) {
    const auto column = columns_.find(filed.suspect.series());
    if (column != columns_.end()) known_.emplace(column->second->series.series(), std::move(filed));
  }
  std::map<std::string, int> numbers;
  const auto number_of = [&](const std::string& text) {
    return numbers.emplace(text, numbers.size()).first->second;
  };
  for (const v1::Entry& entry : table.entries) {
    tools_.push_back(number_of(ToolsOf(entry)));
    workloads_.push_back(number_of(entry.workload()));
    machines_.push_back(number_of(entry.gpu_uuid()));
  }
}

absl::Time Detector::TimeOf(std::size_t entry) const {
  return ToTime(table_.entries[entry].time());
}

const FiledSuspect* Detector::NewestKnown(const SeriesColumn& column, Measure measure) const {
  const FiledSuspect* newest = nullptr;
  const auto [first, end] = known_.equal_range(column.series.series());
  for (const auto& [series, filed] : std::ranges::subrange(first, end)) {
    if (MeasureOf(filed.suspect) == measure && (newest == nullptr || filed.since > newest->since))
      newest = &filed;
  }
  return newest;
}

v1::Suspect Detector::SuspectOf(const SeriesColumn& column, Measure measure, std::size_t good,
                                std::size_t bad) const {
  v1::Suspect suspect;
  // A rerun finds the kernel by the name that it had in the bad entry.
  suspect.set_series(column.SeriesAt(bad).series());
  suspect.set_name(column.SeriesAt(bad).name());
  suspect.set_measure(std::string(InfoOf(measure).name));
  suspect.set_good_entry(table_.entries[good].entry());
  suspect.set_bad_entry(table_.entries[bad].entry());
  const v1::Track& track = table_.entries[bad].track();
  suspect.set_benchmark(track.benchmark());
  suspect.set_gpu(track.gpu());
  suspect.set_lane(track.lane());
  return suspect;
}

Observed Detector::Observe(const SeriesColumn& column) const {
  Observed observed;
  std::vector<double> measurements;
  const auto [first, end] = known_.equal_range(column.series.series());
  for (std::size_t i = 0; i < column.cells.size(); ++i) {
    const StoredFigures& result = column.cells[i];
    if (!(result.value > 0) || std::isinf(result.value)) continue;
    double value = Badness(column, result.value);
    // A slow GPU's known slowdown is taken out, so that its results can still show other changes.
    for (const auto& [series, filed] : std::ranges::subrange(first, end)) {
      const bool on_slow_gpu =
          filed.blame == Blame::kGpu && filed.gpu_uuid == table_.entries[i].gpu_uuid();
      if (on_slow_gpu && filed.suspect.has_ratio() && filed.since <= TimeOf(i) &&
          (!filed.ending || TimeOf(i) < filed.ending->time))
        value -= std::log(filed.suspect.ratio());
    }
    const bool tools_changed =
        !observed.entries.empty() && tools_[observed.entries.back()] != tools_[i];
    const double error = std::isnan(result.error) ? kUnknownError : result.error;
    observed.observations.push_back({value, error, tools_changed, machines_[i]});
    observed.entries.push_back(i);
    measurements.push_back(result.value);
  }
  const double unit = RoundingUnit(measurements);
  if (!measurements.empty()) observed.possible_resolution = unit / Median(measurements);
  if (unit > 0 && KeepsMovingBy(unit, measurements)) {
    for (std::size_t i = 0; i < measurements.size(); ++i)
      observed.observations[i].resolution = std::log1p(unit / measurements[i]);
  }
  return observed;
}

// Times of different workloads cannot be compared, so a series starts afresh with each.
Observed Detector::ObserveLatestWorkload(const SeriesColumn& column) const {
  Observed observed = Observe(column);
  std::ptrdiff_t start = std::ssize(observed.entries);
  while (start > 0 && workloads_[observed.entries[start - 1]] == workloads_.back()) --start;
  observed.observations.erase(observed.observations.begin(), observed.observations.begin() + start);
  observed.entries.erase(observed.entries.begin(), observed.entries.begin() + start);
  return observed;
}

// Whether two entries launched the same kernels, each as often to within 1%.
bool Detector::SameLaunches(std::size_t good, std::size_t bad) const {
  return std::ranges::all_of(table_.columns, [&](const SeriesColumn& column) {
    const float before = column.cells[good].launches;
    const float after = column.cells[bad].launches;
    if (std::isnan(before) || std::isnan(after)) return std::isnan(before) == std::isnan(after);
    return std::abs(after - before) <= 0.01 * before;
  });
}

void Detector::FindSlower(const SeriesColumn& column, std::vector<v1::Suspect>& found) const {
  const auto [observations, entries, possible_resolution] = ObserveLatestWorkload(column);
  if (entries.size() < 2) return;
  const FiledSuspect* known = NewestKnown(column, Measure::kTime);
  // The search starts where the newest known slowdown began.
  std::size_t from = 0;
  while (known != nullptr && from + 1 < entries.size() && TimeOf(entries[from + 1]) <= known->since)
    ++from;
  const double threshold = table_.entries.back().track().threshold();
  std::vector<AdverseChange> worsenings =
      FindAdverseChanges(observations, threshold, from, typical_noise_);
  if (worsenings.empty() || worsenings.back().lone) {
    const std::optional<AdverseChange> slow_gpu = FindSlowGpu(observations, threshold);
    if (slow_gpu && slow_gpu->first_bad > from) worsenings.push_back(*slow_gpu);
  }
  MergeDrift(worsenings);
  for (const AdverseChange& worsening : worsenings) {
    const double least_rise = MinReportedRise(threshold, observations[worsening.first_bad].marked);
    if (IsAlreadyFiled(column, worsening, known, least_rise)) continue;
    const std::size_t good = entries[worsening.last_good];
    const std::size_t bad = entries[worsening.first_bad];
    if (IsImported(table_) && !IsConvincing(worsening, observations, possible_resolution)) continue;
    // If the same kernels were launched, their own series show the change.
    if (column.kind() == SeriesKind::kTotal && SameLaunches(good, bad)) continue;
    v1::Suspect& suspect = found.emplace_back(SuspectOf(column, Measure::kTime, good, bad));
    suspect.set_before(ValueOfBadness(column, worsening.before));
    suspect.set_after(ValueOfBadness(column, worsening.after));
    suspect.set_ratio(std::exp(worsening.after - worsening.before));
    suspect.set_drift(worsening.drift);
    suspect.set_lone(worsening.lone);
    suspect.set_unit(column.series.unit());
    if (suspect.unit() == "s" && !column.series.higher_is_better())
      suspect.set_seconds_lost((suspect.after() - suspect.before()) *
                               column.cells[bad].launches_or_one());
  }
}

// Resources have no noise, so each figure is compared with the best one since the last suspect.
void Detector::FindWorseResource(const SeriesColumn& column, const MeasureInfo& resource,
                                 std::vector<v1::Suspect>& found) const {
  const Measure measure = resource.measure;
  const FiledSuspect* known = NewestKnown(column, measure);
  const auto figure = [&](std::size_t entry) { return column.cells[entry].*resource.figure; };
  std::optional<std::size_t> best;
  std::size_t previous = 0;
  for (std::size_t i = 0; i < column.cells.size(); ++i) {
    if (std::isnan(figure(i))) continue;
    // Where there is a time, it shows whether occupancy mattered.
    if (measure == Measure::kOccupancy && !std::isnan(column.cells[i].value)) continue;
    if (!best || (known != nullptr && TimeOf(i) <= known->since)) {
      best = i;
    } else if (IsNotablyWorse(measure, figure(*best), figure(i))) {
      const bool drift = !IsNotablyWorse(measure, figure(previous), figure(i));
      const std::size_t good = drift ? *best : previous;
      v1::Suspect& suspect = found.emplace_back(SuspectOf(column, measure, good, i));
      suspect.set_before(figure(good));
      suspect.set_after(figure(i));
      suspect.set_drift(drift);
      best = i;
    }
    if (!IsWorse(measure, figure(*best), figure(i))) best = i;
    previous = i;
  }
}

// A total's series stands for its whole entry.
void Detector::FindBroken(const SeriesColumn& column, std::vector<v1::Suspect>& found) const {
  const FiledSuspect* known = NewestKnown(column, Measure::kBroken);
  if (known != nullptr && known->lasts) return;
  const bool is_total = column.kind() == SeriesKind::kTotal;
  std::size_t last_good = 0;
  bool worked = false;
  for (std::size_t i = 0; i < column.cells.size(); ++i) {
    const bool broken =
        is_total ? !table_.entries[i].broken().empty() : column.cells[i].broken != nullptr;
    if (!broken && !is_total && !column.cells[i].present()) continue;
    if (broken && worked && (known == nullptr || TimeOf(i) > known->since)) {
      v1::Suspect& suspect = found.emplace_back(SuspectOf(column, Measure::kBroken, last_good, i));
      suspect.set_lone(i + 1 == table_.entries.size());
    }
    worked = !broken;
    if (worked) last_good = i;
  }
}

std::vector<v1::Suspect> Detector::Suspects() const {
  std::vector<v1::Suspect> found;
  for (const SeriesColumn& column : table_.columns) {
    FindSlower(column, found);
    FindBroken(column, found);
    if (column.kind() != SeriesKind::kKernel) continue;
    for (const MeasureInfo& info : Measures()) {
      if (info.is_resource()) FindWorseResource(column, info, found);
    }
  }
  return found;
}

double Badness(const SeriesColumn& column, double value) {
  return column.series.higher_is_better() ? -std::log(value) : std::log(value);
}

bool IsSameKernel(const v1::Suspect& a, const v1::Suspect& b) {
  return a.name() == b.name() && a.measure() == b.measure() && a.benchmark() == b.benchmark() &&
         a.gpu() == b.gpu();
}

double ShareShownBy(double value, const v1::Suspect& suspect) {
  return std::log(value / suspect.before()) / std::log(suspect.after() / suspect.before());
}

}  // namespace warpwatch
