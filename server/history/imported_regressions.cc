#include "server/history/imported_regressions.h"

#include "lib/schedule/dates.h"
#include "lib/variants/differences.h"
#include "server/history/filing.h"
#include "server/history/import_search.h"
#include "server/history/notify.h"
#include "server/store/regression_states.h"
#include "server/store/results.h"
#include "server/store/series.h"

namespace warpwatch {
namespace {

// A change is announced only if the results that prove it, at most this many, are this recent.
constexpr std::ptrdiff_t kProvingEntries = 6;
constexpr absl::Duration kAnnouncedAge = absl::Hours(7 * 24);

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

class Update {
 public:
  Update(Transaction& transaction, const ImportChange& change, absl::Time now)
      : transaction_(transaction), change_(change), now_(now) {}

  absl::Status Run(const std::string& web_url) {
    std::map<std::int64_t, std::int64_t> first_stages;
    for (const std::int64_t track : change_.tracks) first_stages[track] = DropUnsettled(track);
    if (change_.is_removal) DropEntriesWithoutImports(transaction_, change_.tracks);
    for (const auto& [track, stage] : first_stages) Search(track, stage);

    Filed filed = FileSuspects(transaction_, found_);
    for (const auto& [suspect, ending] : endings_) SetEnding(transaction_, suspect, ending);
    for (const NewLevel& news : new_levels_) touched_.insert(SetLevel(transaction_, news));
    touched_.merge(filed.touched);
    std::erase_if(filed.created,
                  [&](std::int64_t made) { return MergeIntoFormer(transaction_, made, former_); });
    ASSIGN_OR_RETURN(const auto changed, RecomputeRegressions(transaction_, touched_, web_url));
    for (const v1::Regression& regression : changed) {
      if (!regression.announcement().empty()) NotifyOfChange(transaction_, regression);
    }
    for (const std::int64_t number : RegressionsOf(transaction_, recent_)) {
      if (std::ranges::count(filed.created, number) == 0) continue;
      ASSIGN_OR_RETURN(const v1::Regression made, LoadRegression(transaction_, number, web_url));
      if (made.state() == v1::REGRESSION_STATE_OPEN) NotifyOfRegression(transaction_, made);
    }
    return ReopenStillShown(web_url);
  }

 private:
  std::vector<v1::Entry> EntriesOf(const std::vector<std::int64_t>& tracks) {
    return EntriesOfTracks(transaction_, tracks, absl::InfinitePast(), absl::InfiniteFuture());
  }

  // Returns the first stage that must be searched again.
  std::int64_t DropUnsettled(std::int64_t track) {
    const std::vector<v1::Entry> entries = EntriesOf({track});
    const auto changed = std::ranges::find_if(
        entries, [&](const v1::Entry& entry) { return change_.entries.contains(entry.entry()); });
    std::size_t position = changed - entries.begin();
    // If the last entries go, the stage before them is the last again.
    if (position > 0 && (change_.is_removal || changed == entries.end())) --position;
    // Any change may join the tracks for sm_90 and sm_90a into one history, or part them.
    if (TracksOfSameArch(transaction_, track).size() > 1) position = 0;
    for (FiledSuspect& filed : SuspectsOfTrack(transaction_, track)) {
      if (IsSettled(filed, entries, StageOf(position))) continue;
      DropSuspect(transaction_, filed.suspect);
      touched_.insert(filed.regression);
      former_.push_back(std::move(filed));
    }
    return StageOf(position);
  }

  void Search(std::int64_t track, std::int64_t first_stage) {
    const std::vector<std::int64_t> history = TracksOfOneHistory(transaction_, track);
    // Tracks that form one history are searched once.
    if (history.front() != track) return;
    const ResultTable all{EntriesOf(history)};
    const auto load = [&](std::vector<v1::Entry> window) {
      return LoadResults(transaction_, std::move(window));
    };
    const ImportFindings findings =
        SearchImports(all.entries, load, first_stage, SuspectsOfTrack(transaction_, track));
    for (const FiledSuspect& filed : findings.suspects) {
      const bool had_ended = filed.suspect.recovered() || filed.suspect.gone();
      if (filed.ending || had_ended) endings_.emplace_back(filed.suspect, filed.ending);
      if (filed.regression == 0) {
        AddFound(filed, all);
      } else if (filed.ending || had_ended) {
        touched_.insert(filed.regression);
      }
    }
    std::ranges::copy(findings.new_levels, std::back_inserter(new_levels_));
    if (!change_.is_removal && !all.entries.empty() &&
        change_.entries.contains(all.entries.back().entry()))
      std::ranges::copy(findings.still_shown, std::back_inserter(still_shown_));
  }

  void AddFound(const FiledSuspect& filed, const ResultTable& all) {
    const v1::Entry& bad = all.EntryById(filed.suspect.bad_entry());
    v1::Regression cause;
    cause.set_suite(bad.track().suite());
    cause.set_imported(true);
    *cause.mutable_first_seen() = bad.time();
    for (v1::Difference& change : ChangesBetween(all.EntryById(filed.suspect.good_entry()), bad))
      *cause.add_changed() = std::move(change);
    found_.push_back({filed.suspect, std::move(cause), filed.stage});
    const auto place = std::ranges::find(all.entries, bad.entry(), &v1::Entry::entry);
    const std::ptrdiff_t end =
        std::min(place - all.entries.begin() + kProvingEntries, std::ssize(all.entries));
    const v1::Entry& proving = all.entries[end - 1];
    if (ToTime(proving.time()) > now_ - kAnnouncedAge) recent_.push_back(filed.suspect);
  }

  // An import has only a date, so it counts as measured when it is imported.
  absl::Status ReopenStillShown(const std::string& web_url) {
    for (const std::int64_t number : RegressionsOf(transaction_, still_shown_)) {
      if (!ReopenIfMarkedFixed(transaction_, number, absl::InfiniteFuture())) continue;
      ASSIGN_OR_RETURN(const v1::Regression reopened,
                       LoadRegression(transaction_, number, web_url));
      NotifyOfChange(transaction_, reopened);
    }
    return absl::OkStatus();
  }

  Transaction& transaction_;
  const ImportChange& change_;
  const absl::Time now_;
  // The suspects that were dropped, to be found again if they hold.
  std::vector<FiledSuspect> former_;
  std::vector<SuspectWithCause> found_;
  std::vector<std::pair<v1::Suspect, std::optional<Ending>>> endings_;
  std::vector<NewLevel> new_levels_;
  std::vector<v1::Suspect> still_shown_;
  // The new suspects that are recent enough to be announced.
  std::vector<v1::Suspect> recent_;
  std::set<std::int64_t> touched_;
};

}  // namespace

absl::Status UpdateImportedRegressions(Transaction& transaction, const ImportChange& change,
                                       absl::Time now, const std::string& web_url) {
  return Update(transaction, change, now).Run(web_url);
}

}  // namespace warpwatch
