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

namespace warpwatch {
namespace {

// Older changes are history, and no news.
constexpr absl::Duration kNews = absl::Hours(7 * 24);

absl::Status Validate(const v1::ImportResultsRequest& request, absl::Time now) {
  if (request.readings().empty()) return BadInput("there is nothing to import");
  for (const v1::Reading& reading : request.readings()) {
    const v1::Track& track = reading.entry().track();
    if (track.suite().empty() || track.suite() != request.readings(0).entry().track().suite() ||
        !IsDigest(reading.digest()))
      return BadInput("an import's readings need one suite, and a digest each");
    if (track.suite().size() + track.benchmark().size() + track.gpu().size() + track.arch().size() +
            track.lane().size() >
        1000)
      return BadInput("the names of the suite, benchmark, GPU and lane may have 1000 bytes in all");
    if (reading.entry().time().seconds() <= 0 ||
        ToTime(reading.entry().time()) > now + absl::Hours(48))
      return BadInput("the date of an import must not be in the future");
    for (const v1::NamedFigures& row : reading.rows()) {
      const v1::Figures& figures = row.figures();
      if (!std::isfinite(static_cast<float>(figures.value() + figures.error() + figures.launches() +
                                            figures.occupancy())))
        return BadInput("the figures of {} are not finite", row.name());
    }
  }
  return absl::OkStatus();
}

// Each file is a process.
v1::Reading Merged(const std::vector<v1::Reading>& readings) {
  std::map<Strings, std::vector<const v1::NamedFigures*>> rows;
  for (const v1::Reading& reading : readings) {
    for (const v1::NamedFigures& row : reading.rows())
      rows[{row.name(), row.method(), row.unit()}].push_back(&row);
  }
  v1::Reading merged;
  for (const auto& [key, same] : rows) {
    v1::Figures& figures = *(*merged.add_rows() = *same[0]).mutable_figures();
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

// More results can move a regression to another date or cause. It then keeps its number and triage.
bool TakesOver(Transaction& transaction, std::int64_t made, std::vector<Member> former) {
  const absl::StatusOr<v1::Regression> regression = LoadRegression(transaction, made, "");
  std::erase_if(former, [&](const Member& member) {
    return std::ranges::none_of(regression->kernels(), [&](const v1::Suspect& kernel) {
      return kernel.series() == member.suspect.series() &&
             kernel.measure() == member.suspect.measure();
    });
  });
  std::ranges::stable_sort(former, {}, [&](const Member& member) {
    return absl::AbsDuration(member.since - ToTime(regression->first_seen()));
  });
  return std::ranges::any_of(former, [&](const Member& member) {
    return MoveIntoEmpty(transaction, made, member.regression);
  });
}

// Returns the regressions that it made.
std::vector<std::int64_t> Redetect(Transaction& transaction, const std::set<std::int64_t>& tracks) {
  std::vector<Member> former;
  for (const std::int64_t track : tracks)
    std::ranges::move(MembersOfTrack(transaction, track), std::back_inserter(former));
  DropMembers(transaction, tracks);
  DropEntriesWithoutImports(transaction, tracks);
  std::vector<Charge> charges;
  std::vector<std::pair<v1::Suspect, absl::Time>> recoveries;
  for (const std::int64_t track : tracks) {
    const Sheet sheet = LoadSheet(transaction, track, INT32_MAX);
    const Detector detector(sheet, {});
    const auto numbered = [&](std::int64_t number) -> const v1::Entry& {
      return *std::ranges::find(sheet.entries, number, &v1::Entry::entry);
    };
    for (const v1::Suspect& suspect : detector.Suspects()) {
      if (suspect.lone()) continue;
      const v1::Entry& bad = numbered(suspect.bad_entry());
      v1::Regression& cause = charges.emplace_back(Charge{suspect}).cause;
      cause.set_suite(bad.track().suite());
      cause.set_imported(true);
      *cause.mutable_first_seen() = bad.time();
      for (v1::Difference& change : ChangesBetween(numbered(suspect.good_entry()), bad))
        *cause.add_changed() = std::move(change);
      if (const auto time = detector.RecoveryOf(suspect, ToTime(bad.time())))
        recoveries.emplace_back(suspect, *time);
    }
  }
  Filed filed = FileCharges(transaction, charges);
  for (const auto& [suspect, time] : recoveries) MarkRecovered(transaction, suspect, time);
  for (const Member& member : former) filed.touched.insert(member.regression);
  std::erase_if(filed.created,
                [&](std::int64_t made) { return TakesOver(transaction, made, former); });
  SumUpRegressions(transaction, filed.touched);
  return filed.created;
}

}  // namespace

absl::StatusOr<v1::ImportResultsResponse> ImportResults(Database& database,
                                                        const v1::ImportResultsRequest& request,
                                                        const std::string& web_url) {
  ASSIGN_OR_RETURN(const absl::Time now, database.Now());
  RETURN_IF_ERROR(Validate(request, now));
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
          if (place.entry != 0 || request.remove()) tracks.insert(place.track);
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
          if (made.state() == v1::REGRESSION_STATE_OPEN && ToTime(made.first_seen()) > now - kNews)
            NotifyOfRegression(transaction, made);
        }
        response.set_unfixed_regressions(CountUnfixed(transaction, suite));
        return response;
      });
}

}  // namespace warpwatch
