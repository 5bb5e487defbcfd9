#include "server/history/imports.h"

#include "lib/blobs/digest.h"
#include "lib/compare/timing.h"
#include "lib/schedule/dates.h"
#include "lib/stats/interval.h"
#include "server/history/imported_regressions.h"
#include "server/store/regressions.h"
#include "server/store/results.h"
#include "server/store/series.h"

namespace warpwatch {
namespace {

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
    // If the benchmark failed in any process, it counts as broken.
    const auto failed = std::ranges::find_if(
        same, [](const v1::NamedFigures* row) { return !row->figures().broken().empty(); });
    combined = failed == same.end() ? *same[0] : **failed;
    if (failed != same.end()) continue;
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

}  // namespace

absl::StatusOr<v1::ImportResultsResponse> ImportResults(Database& database,
                                                        const v1::ImportResultsRequest& request,
                                                        const Caller& caller,
                                                        const std::string& web_url) {
  ASSIGN_OR_RETURN(const absl::Time now, database.Now());
  RETURN_IF_ERROR(ValidateImport(request, now));
  const std::string& suite = request.readings(0).entry().track().suite();
  return database.With<v1::ImportResultsResponse>(
      [&](Transaction& transaction) -> absl::StatusOr<v1::ImportResultsResponse> {
        LockSuite(transaction, suite);
        v1::ImportResultsResponse response;
        std::map<std::int64_t, ImportedEntry> changed;
        ImportChange change{.is_removal = request.remove()};
        for (v1::Reading reading : request.readings()) {
          v1::Track& track = *reading.mutable_entry()->mutable_track();
          track.clear_sweep();
          if (!(track.threshold() > 0)) track.set_threshold(ThresholdOf({}));
          reading.mutable_entry()->clear_job();
          const ImportedEntry place = request.remove()
                                          ? RemoveImport(transaction, reading)
                                          : AddImport(transaction, reading, caller.name);
          if (place.submitter)
            RETURN_IF_ERROR(RequireOwner(caller, *place.submitter, "that import"));
          if (place.entry != 0 || request.remove()) {
            std::ranges::copy(TracksOfSameArch(transaction, place.track),
                              std::inserter(change.tracks, change.tracks.end()));
          }
          if (place.entry == 0) continue;
          changed[place.entry] = place;
          change.entries.insert(place.entry);
          response.set_changed(response.changed() + 1);
          response.set_results(response.results() + reading.rows_size());
        }
        response.set_unchanged(request.readings_size() - response.changed());
        for (const auto& [entry, place] : changed) {
          ASSIGN_OR_RETURN(const auto readings, ImportsOf(transaction, entry));
          ReplaceResults(transaction, place, Merged(readings));
        }
        RETURN_IF_ERROR(UpdateImportedRegressions(transaction, change, now, web_url));
        response.set_unfixed_regressions(CountUnfixed(transaction, suite));
        return response;
      });
}

}  // namespace warpwatch
