#include "server/history/imports.h"

#include "lib/blobs/digest.h"
#include "lib/compare/timing.h"
#include "lib/schedule/dates.h"
#include "lib/stats/interval.h"
#include "lib/variants/differences.h"
#include "server/history/detect.h"
#include "server/history/filing.h"
#include "server/history/notify.h"
#include "server/store/results.h"
#include "server/store/series.h"

namespace warpwatch {
namespace {

// A change that is older than this when it is imported is filed, but not announced.
constexpr absl::Duration kAnnouncedAge = absl::Hours(7 * 24);

// The most bytes in all of a track's names, which form the key of a database index.
constexpr std::size_t kMaxTrackNameBytes = 1000;
// A date may be this far ahead of the server's clock, to allow for time zones.
constexpr absl::Duration kMaxDateAhead = absl::Hours(48);

absl::Status ValidateImport(const v1::ImportResultsRequest& request, absl::Time now) {
  if (request.readings().empty()) return BadInput("there is nothing to import");
  for (const v1::Reading& reading : request.readings()) {
    const v1::Track& track = reading.entry().track();
    if (track.suite().empty() || track.suite() != request.readings(0).entry().track().suite() ||
        !IsDigest(reading.digest()))
      return BadInput("an import's readings need one suite, and a digest each");
    const std::string names =
        track.suite() + track.benchmark() + track.gpu() + track.arch() + track.lane();
    if (names.size() > kMaxTrackNameBytes) {
      return BadInput("the names of the suite, benchmark, GPU and lane may have {} bytes in all",
                      kMaxTrackNameBytes);
    }
    if (reading.entry().time().seconds() <= 0 ||
        ToTime(reading.entry().time()) > now + kMaxDateAhead)
      return BadInput("the date of an import must not be in the future");
    for (const v1::NamedFigures& row : reading.rows()) {
      const v1::Figures& figures = row.figures();
      // The history stores figures as floats. Their sum is finite only if each of them is.
      if (!std::isfinite(static_cast<float>(figures.value() + figures.error() + figures.launches() +
                                            figures.occupancy())))
        return BadInput("the figures of {} are not finite", row.name());
    }
  }
  return absl::OkStatus();
}

// Combines the files imported for one entry, each of which counts as one process.
v1::Reading Merged(const std::vector<v1::Reading>& readings) {
  std::map<Strings, std::vector<const v1::NamedFigures*>> rows;
  for (const v1::Reading& reading : readings) {
    for (const v1::NamedFigures& row : reading.rows())
      rows[{row.name(), row.method(), row.unit()}].push_back(&row);
  }
  v1::Reading merged;
  for (const auto& [key, same] : rows) {
    v1::NamedFigures& combined = *merged.add_rows();
    combined = *same[0];
    v1::Figures& figures = *combined.mutable_figures();
    std::vector<double> values;
    for (const v1::NamedFigures* row : same) {
      if (row->figures().has_value()) values.push_back(row->figures().value());
    }
    if (values.size() > 1) figures.set_value(Median(values));
    if (values.size() > 2)
      figures.set_error(std::sqrt(NoiseOf(values).variance / static_cast<double>(values.size())));
  }
  return merged;
}

// More results can move a regression to another date or cause. The new regression `made` is then
// merged into the former one that shares a series with it and is nearest in time. That one keeps
// its number and triage. Returns whether it was merged.
bool MergeIntoFormer(Transaction& transaction, std::int64_t made,
                     std::vector<FiledSuspect> former) {
  const absl::StatusOr<v1::Regression> regression =
      LoadRegression(transaction, made, /*web_url=*/"");
  std::erase_if(former, [&](const FiledSuspect& earlier) {
    return std::ranges::none_of(regression->kernels(), [&](const v1::Suspect& kernel) {
      return kernel.series() == earlier.suspect.series() &&
             kernel.measure() == earlier.suspect.measure();
    });
  });
  std::ranges::stable_sort(former, {}, [&](const FiledSuspect& earlier) {
    return absl::AbsDuration(earlier.since - ToTime(regression->first_seen()));
  });
  return std::ranges::any_of(former, [&](const FiledSuspect& earlier) {
    return MoveIntoEmpty(transaction, made, earlier.regression);
  });
}

// Searches the tracks' whole history again. Returns the regressions that are new.
std::vector<std::int64_t> Redetect(Transaction& transaction, const std::set<std::int64_t>& tracks) {
  std::vector<FiledSuspect> former;
  for (const std::int64_t track : tracks)
    std::ranges::move(SuspectsOfTrack(transaction, track), std::back_inserter(former));
  DropSuspects(transaction, tracks);
  DropEntriesWithoutImports(transaction, tracks);
  std::vector<SuspectWithCause> suspects;
  std::vector<std::pair<v1::Suspect, absl::Time>> recoveries;
  for (const std::int64_t track : tracks) {
    // INT32_MAX sets no limit on the number of entries.
    const ResultTable table = LoadResults(transaction, track, INT32_MAX);
    // Tracks that form one history are searched once.
    if (TracksOfOneHistory(transaction, track).front() != track) continue;
    const Detector detector(table, {});
    for (const v1::Suspect& suspect : detector.Suspects()) {
      if (suspect.lone()) continue;
      const v1::Entry& bad = table.EntryById(suspect.bad_entry());
      v1::Regression& cause = suspects.emplace_back(SuspectWithCause{suspect}).cause;
      cause.set_suite(bad.track().suite());
      cause.set_imported(true);
      *cause.mutable_first_seen() = bad.time();
      for (v1::Difference& change : ChangesBetween(table.EntryById(suspect.good_entry()), bad))
        *cause.add_changed() = std::move(change);
      if (const auto time = detector.RecoveryOf(suspect, ToTime(bad.time())))
        recoveries.emplace_back(suspect, *time);
    }
  }
  Filed filed = FileSuspects(transaction, suspects);
  for (const auto& [suspect, time] : recoveries) MarkRecovered(transaction, suspect, time);
  for (const FiledSuspect& earlier : former) filed.touched.insert(earlier.regression);
  std::erase_if(filed.created,
                [&](std::int64_t made) { return MergeIntoFormer(transaction, made, former); });
  RecomputeRegressions(transaction, filed.touched);
  return filed.created;
}

}  // namespace

absl::StatusOr<v1::ImportResultsResponse> ImportResults(Database& database,
                                                        const v1::ImportResultsRequest& request,
                                                        const std::string& web_url) {
  ASSIGN_OR_RETURN(const absl::Time now, database.Now());
  RETURN_IF_ERROR(ValidateImport(request, now));
  const std::string& suite = request.readings(0).entry().track().suite();
  return database.With<v1::ImportResultsResponse>(
      [&](Transaction& transaction) -> absl::StatusOr<v1::ImportResultsResponse> {
        LockSuite(transaction, suite);
        v1::ImportResultsResponse response;
        std::map<std::int64_t, ImportedEntry> changed;
        std::set<std::int64_t> tracks;
        for (v1::Reading reading : request.readings()) {
          v1::Track& track = *reading.mutable_entry()->mutable_track();
          track.clear_sweep();
          if (!(track.threshold() > 0)) track.set_threshold(ThresholdOf({}));
          reading.mutable_entry()->clear_job();
          const ImportedEntry place = request.remove() ? RemoveImport(transaction, reading)
                                                       : AddImport(transaction, reading);
          if (place.entry != 0 || request.remove()) {
            // Any change may join the tracks for sm_90 and sm_90a into one history, or part them.
            std::ranges::copy(TracksOfSameArch(transaction, place.track),
                              std::inserter(tracks, tracks.end()));
          }
          if (place.entry == 0) continue;
          changed[place.entry] = place;
          response.set_changed(response.changed() + 1);
          response.set_results(response.results() + reading.rows_size());
        }
        response.set_unchanged(request.readings_size() - response.changed());
        for (const auto& [entry, place] : changed) {
          ASSIGN_OR_RETURN(const auto readings, ImportsOf(transaction, entry));
          ReplaceResults(transaction, place, Merged(readings));
        }
        for (const std::int64_t number : Redetect(transaction, tracks)) {
          ASSIGN_OR_RETURN(const v1::Regression made, LoadRegression(transaction, number, web_url));
          if (made.state() == v1::REGRESSION_STATE_OPEN &&
              ToTime(made.first_seen()) > now - kAnnouncedAge)
            NotifyOfRegression(transaction, made);
        }
        response.set_unfixed_regressions(CountUnfixed(transaction, suite));
        return response;
      });
}

}  // namespace warpwatch
