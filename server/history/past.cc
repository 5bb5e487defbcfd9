#include "server/history/past.h"

#include "lib/compare/finding_kinds.h"
#include "lib/compare/findings.h"
#include "lib/compare/selection.h"
#include "lib/compare/verdict.h"
#include "lib/schedule/dates.h"
#include "lib/text/version.h"
#include "lib/variants/differences.h"
#include "server/history/detect.h"

namespace warpwatch {
namespace {

constexpr std::uint32_t kMostSeries = 100;
// Standard deviations, as fractions: of a result that has no error of its own, and between runs.
constexpr double kOneProcess = 0.005;
constexpr double kBetweenRuns = 0.002;

v1::TimeSeries SeriesOf(const Sheet& sheet, const Column& column, const Detector& detector) {
  v1::TimeSeries series = column.series;
  *series.mutable_track() = sheet.entries[0].track();
  const Observed observed = detector.Observe(column);
  const Segmentation shape = Segment(observed.observations);
  if (observed.entries.size() > 1) series.set_noise(shape.noise);
  std::map<std::size_t, double> levels;
  for (const Stretch& stretch : shape.stretches)
    levels[levels.empty() ? 0 : observed.entries[stretch.members[0]]] =
        std::exp(series.higher_is_better() ? -stretch.level : stretch.level);
  const v1::Entry* previous = nullptr;
  for (std::size_t i = 0; i < sheet.entries.size(); ++i) {
    const v1::Entry& entry = sheet.entries[i];
    if (!column.cells[i].present() && entry.broken().empty()) continue;
    v1::Point& point = *series.add_points();
    (*point.mutable_entry() = entry).clear_track();
    *point.mutable_figures() = column.cells[i].ToFigures();
    if (point.figures().has_value() && !levels.empty())
      point.set_level(std::prev(levels.upper_bound(i))->second);
    if (previous != nullptr) {
      for (v1::Difference& change : ChangesBetween(*previous, entry))
        *point.add_changed() = std::move(change);
    }
    previous = &entry;
  }
  return series;
}

std::string PlaceOf(const v1::Entry& entry) {
  const v1::Track& track = entry.track();
  return fmt::format("{} of {}{}{}{}", track.benchmark(), track.suite(),
                     track.gpu().empty() ? "" : " on " + track.gpu(),
                     track.arch().empty() ? "" : " for " + track.arch(),
                     track.sweep().empty()            ? ", imported"
                     : track.sweep() == track.suite() ? ""
                                                      : ", sweep " + track.sweep());
}

// By place, and then by what tells apart the lines that can be there on both sides: lanes, or
// flags.
using Picked = std::map<std::string, std::map<std::string, v1::Entry>>;

// A lane of that very name comes before those that only have the toolkit, and the newest driver
// before others.
Picked Pick(Transaction& transaction, const v1::CompareHistoryRequest& request,
            const v1::Moment& moment) {
  const bool by_lane = request.base().lane().empty() && request.candidate().lane().empty();
  const auto rank = [&](const v1::Entry& one) {
    return std::tuple(one.time().seconds(), one.track().lane() == moment.lane(),
                      VersionNumbers(one.driver()), -std::int64_t{one.variant()});
  };
  Picked picked;
  for (v1::Entry& entry :
       LatestEntries(transaction, request.suite(),
                     moment.has_until() ? ToTime(moment.until()) : absl::InfiniteFuture())) {
    if (!NameHas(entry.track().gpu(), request.gpu()) ||
        (!moment.lane().empty() && entry.track().lane() != moment.lane() &&
         !VersionCovers(moment.lane(), entry.toolkit())))
      continue;
    v1::Entry& best =
        picked[PlaceOf(entry)][by_lane || entry.job() == 0 ? entry.track().lane() : entry.flags()];
    if (best.entry() == 0 || rank(entry) > rank(best)) best = std::move(entry);
  }
  return picked;
}

// Like goes with like. Where the sides were named, and each has just one line, those two do.
std::vector<std::pair<v1::Entry, v1::Entry>> PairUp(Picked bases, const Picked& candidates,
                                                    bool named,
                                                    v1::CompareHistoryResponse& response) {
  std::vector<std::pair<v1::Entry, v1::Entry>> pairs;
  const auto note = [&](const v1::Entry& entry, const char* side) {
    response.add_notes(fmt::format("{}, lane {}, has results only on the {} side.", PlaceOf(entry),
                                   entry.track().lane(), side));
  };
  for (const auto& [place, lines] : candidates) {
    auto& theirs = bases[place];
    for (const auto& [line, candidate] : lines) {
      const auto base = named && lines.size() == 1 && theirs.size() == 1
                            ? theirs.extract(theirs.begin())
                            : theirs.extract(line);
      base.empty() ? note(candidate, "second") : void(pairs.emplace_back(base.mapped(), candidate));
    }
  }
  for (const auto& [place, lines] : bases) {
    for (const auto& [line, base] : lines) note(base, "first");
  }
  return pairs;
}

v1::Side SideOf(const Sheet& sheet) {
  const v1::Entry& entry = sheet.entries[0];
  v1::Side side;
  const std::string& lane = entry.track().lane();
  side.set_label(fmt::format(
      "{} of {}",
      entry.job() != 0 ? lane : Trim(entry.toolkit() + " " + (lane == "imported" ? "" : lane)),
      DateOf(entry.time())));
  side.set_toolkit(entry.toolkit());
  side.set_driver(entry.driver());
  side.set_reason(entry.broken());
  const bool timed = std::ranges::any_of(
      sheet.columns, [](const Column& column) { return column.cells[0].value > 0; });
  side.set_state(!entry.broken().empty() ? v1::SIDE_STATE_BROKEN
                 : timed                 ? v1::SIDE_STATE_TIMED
                                         : v1::SIDE_STATE_COMPILED);
  return side;
}

v1::Resources ResourcesOf(const Cell& cell) {
  const v1::Figures figures = cell.ToFigures();
  v1::Resources resources;
  if (figures.has_registers()) resources.set_registers(figures.registers());
  if (figures.has_stack_bytes()) resources.set_stack_bytes(figures.stack_bytes());
  if (figures.has_spill_store_bytes()) resources.set_spill_store_bytes(figures.spill_store_bytes());
  if (figures.has_occupancy()) resources.set_occupancy(figures.occupancy());
  return resources;
}

// To a Timing or a KernelComparison.
template <class Timed>
void SetTimes(const Cell& before, const Cell& after, Timed& timed) {
  const auto launches = [](const Cell& cell) {
    return std::isnan(cell.launches) ? 1.0 : cell.launches;
  };
  if (before.value > 0)
    timed.set_base_seconds(before.value * launches(before)),
        timed.set_base_launches(launches(before));
  if (after.value > 0)
    timed.set_candidate_seconds(after.value * launches(after)),
        timed.set_candidate_launches(launches(after));
}

template <class Timed>
void SetVerdict(const PastVerdict& judged, Timed& timed) {
  timed.set_verdict(judged.verdict);
  if (judged.ratio == 0) return;
  timed.set_ratio(judged.ratio);
  timed.set_ratio_low(judged.ratio * std::exp(-judged.margin));
  timed.set_ratio_high(judged.ratio * std::exp(judged.margin));
}

v1::Comparison CompareSheets(const Sheet& base, const Sheet& candidate) {
  const v1::Entry& from = base.entries[0];
  const v1::Entry& to = candidate.entries[0];
  v1::Comparison comparison;
  comparison.set_benchmark(to.track().benchmark());
  comparison.set_arch(to.track().arch());
  comparison.set_threshold(to.track().threshold());
  *comparison.mutable_base() = SideOf(base);
  *comparison.mutable_candidate() = SideOf(candidate);
  if (comparison.base().state() != v1::SIDE_STATE_COMPILED) comparison.set_gpu(to.track().gpu());
  comparison.set_unpaired(to.job() == 0 || from.job() != to.job());
  for (v1::Difference& change : ChangesBetween(from, to))
    *comparison.add_differences() = std::move(change);
  if (from.track().gpu() != to.track().gpu())
    AddFinding(comparison, FindingKind::kUnpaired, "the base ran on {}", from.track().gpu());
  struct Both {
    const v1::TimeSeries* series = nullptr;
    std::array<Cell, 2> cells;
  };
  std::map<std::pair<std::string, std::string>, Both> rows;
  for (const Sheet* sheet : {&base, &candidate}) {
    for (const Column& column : sheet->columns) {
      if (!column.cells[0].present()) continue;
      Both& both = rows[{column.series.name(), column.series.method()}];
      both.series = &column.series;
      both.cells[sheet == &base ? 0 : 1] = column.cells[0];
    }
  }
  std::vector<v1::KernelComparison> kernels;
  v1::Verdict worst = to.broken().empty() ? v1::VERDICT_NOT_MEASURED : v1::VERDICT_BROKEN;
  for (const auto& [key, both] : rows) {
    const auto& [before, after] = both.cells;
    const PastVerdict judged = JudgeCells(from, before, to, after, both.series->higher_is_better());
    if (Rank(judged.verdict) < Rank(worst)) worst = judged.verdict;
    if (key.second == "total") {
      SetTimes(before, after, *comparison.mutable_gpu_time());
      SetVerdict(judged, *comparison.mutable_gpu_time());
      continue;
    }
    v1::KernelComparison& row = kernels.emplace_back();
    row.set_name(key.first);
    row.set_arch(comparison.arch());
    SetVerdict(judged, row);
    if (key.second == "kernel") {
      SetTimes(before, after, row);
      if (before.present()) *row.mutable_base() = ResourcesOf(before);
      if (after.present()) *row.mutable_candidate() = ResourcesOf(after);
      if (after.spill_store_bytes > before.spill_store_bytes)
        AddFinding(row, FindingKind::kSpills, "spill stores {} → {} B", before.spill_store_bytes,
                   after.spill_store_bytes);
      if (after.stack_bytes > before.stack_bytes)
        AddFinding(row, FindingKind::kStack, "stack frame {} → {} B", before.stack_bytes,
                   after.stack_bytes);
      continue;
    }
    row.mutable_metric()->set_unit(both.series->unit());
    row.mutable_metric()->set_higher_is_better(both.series->higher_is_better());
    if (before.present()) row.mutable_metric()->set_base(before.value);
    if (after.present()) row.mutable_metric()->set_candidate(after.value);
  }
  std::ranges::stable_sort(kernels, [](const auto& a, const auto& b) { return IsWorse(a, b); });
  comparison.mutable_kernels()->Assign(kernels.begin(), kernels.end());
  comparison.set_verdict(worst);
  return comparison;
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

PastVerdict JudgeCells(const v1::Entry& base, const Cell& before, const v1::Entry& candidate,
                       const Cell& after, bool higher_is_better) {
  if (!candidate.broken().empty()) return {v1::VERDICT_BROKEN};
  if (!base.broken().empty() || (!before.present() && !after.present())) return {};
  if (!before.present() || !after.present())
    return {after.present() ? v1::VERDICT_ADDED : v1::VERDICT_REMOVED};
  if (!(before.value > 0 && after.value > 0)) {
    if (after.spill_store_bytes > before.spill_store_bytes ||
        after.stack_bytes > before.stack_bytes || after.occupancy < before.occupancy)
      return {v1::VERDICT_AT_RISK};
    const auto differ = [](float a, float b) { return a < b || a > b; };
    return {differ(before.registers, after.registers) ||
                    differ(before.stack_bytes, after.stack_bytes)
                ? v1::VERDICT_CHANGED_CODE
                : v1::VERDICT_NOT_MEASURED};
  }
  const auto error = [](const Cell& cell) {
    return std::isnan(cell.error) ? kOneProcess : cell.error;
  };
  const bool paired = base.job() != 0 && base.job() == candidate.job();
  const double margin = 3 * std::hypot(error(before), error(after), paired ? 0 : kBetweenRuns);
  const double change =
      std::log(static_cast<double>(after.value) / before.value) * (higher_is_better ? -1 : 1);
  const double threshold = std::log1p(candidate.track().threshold());
  const v1::Verdict verdict = std::abs(change) > std::max(margin, threshold)
                                  ? (change > 0 ? v1::VERDICT_SLOWER : v1::VERDICT_FASTER)
                              : std::abs(change) + margin < threshold ? v1::VERDICT_SAME
                                                                      : v1::VERDICT_INCONCLUSIVE;
  return {verdict, std::exp(change), margin};
}

absl::StatusOr<v1::GetHistoryResponse> GetHistory(Database& database,
                                                  const v1::GetHistoryRequest& request) {
  const std::uint32_t limit =
      request.limit() == 0 ? kMostSeries : std::min(request.limit(), kMostSeries);
  return database.With<v1::GetHistoryResponse>(
      [&](Transaction& transaction) -> absl::StatusOr<v1::GetHistoryResponse> {
        std::map<std::int64_t, std::int64_t> found = FindSeries(transaction, request, limit + 1);
        if (found.empty()) RETURN_IF_ERROR(CheckSuite(transaction, request.suite()));
        v1::GetHistoryResponse page;
        if (found.size() > limit) {
          found.erase(found.rbegin()->first);
          page.set_cursor(found.rbegin()->first);
        }
        std::map<std::int64_t, std::vector<std::int64_t>> by_track;
        for (const auto& [series, track] : found) by_track[track].push_back(series);
        for (const auto& [track, series] : by_track) {
          const Sheet sheet =
              LoadSheet(transaction,
                        EntriesOfTrack(
                            transaction, track,
                            request.has_since() ? ToTime(request.since()) : absl::InfinitePast(),
                            request.has_until() ? ToTime(request.until()) : absl::InfiniteFuture()),
                        series);
          const Detector detector(sheet, {});
          for (const Column& column : sheet.columns) {
            v1::TimeSeries one = SeriesOf(sheet, column, detector);
            if (!one.points().empty()) *page.add_series() = std::move(one);
          }
        }
        return page;
      });
}

absl::StatusOr<v1::CompareHistoryResponse> CompareHistory(
    Database& database, const v1::CompareHistoryRequest& request) {
  return database.With<v1::CompareHistoryResponse>(
      [&](Transaction& transaction) -> absl::StatusOr<v1::CompareHistoryResponse> {
        RETURN_IF_ERROR(CheckSuite(transaction, request.suite()));
        const auto bases = Pick(transaction, request, request.base());
        const auto candidates = Pick(transaction, request, request.candidate());
        if (bases.empty() || candidates.empty()) {
          std::set<std::string, OlderVersion> toolkits;
          for (const v1::Entry& entry : LatestEntries(transaction, request.suite()))
            toolkits.insert(entry.toolkit());
          return Error(absl::StatusCode::kNotFound,
                       "no stored result fits the {} side; the history has toolkits {}",
                       bases.empty() ? "first" : "second", fmt::join(toolkits, ", "));
        }
        v1::CompareHistoryResponse response;
        std::vector<v1::Comparison> comparisons;
        for (const auto& [base, candidate] : PairUp(
                 bases, candidates,
                 !request.base().lane().empty() || !request.candidate().lane().empty(), response)) {
          v1::Comparison& comparison = comparisons.emplace_back(
              CompareSheets(LoadSheet(transaction, {base}), LoadSheet(transaction, {candidate})));
          if (request.suite().empty())
            comparison.set_benchmark(candidate.track().suite() + "/" + comparison.benchmark());
        }

        if (comparisons.empty())
          return absl::NotFoundError("no benchmark has stored results on both sides");
        std::ranges::stable_sort(comparisons,
                                 [](const auto& a, const auto& b) { return IsWorse(a, b); });
        response.mutable_comparisons()->Assign(comparisons.begin(), comparisons.end());
        return response;
      });
}

}  // namespace warpwatch
