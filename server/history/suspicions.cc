#include "server/history/suspicions.h"

#include "lib/compare/continued_series.h"
#include "lib/schedule/dates.h"
#include "lib/text/version.h"
#include "lib/variants/differences.h"
#include "server/history/detect.h"
#include "server/history/reference.h"
#include "server/history/wrong_outputs.h"
#include "server/store/jobs.h"
#include "server/store/series.h"

namespace warpwatch {
namespace {

// A new lane is compared with its reference on this many nights, in case the reference or the rerun
// is missing on the first.
constexpr std::size_t kFirstNights = 3;

// Puts the reference before the table's one entry, as if it were the lane's previous night.
void Prepend(const ResultTable& reference, ResultTable& table) {
  std::map<std::pair<std::string, std::string>, StoredFigures> cells;
  for (const SeriesColumn& column : reference.columns)
    cells[{column.series.name(), column.series.method()}] = column.cells[0];
  const std::string kernel = MethodOf(SeriesKind::kKernel);
  for (const auto& [old_name, new_name] : RenamedKernels(reference, table))
    cells[{new_name, kernel}] = cells.at({old_name, kernel});
  table.entries.insert(table.entries.begin(), reference.entries[0]);
  for (SeriesColumn& column : table.columns)
    column.cells.insert(column.cells.begin(),
                        cells[{column.series.name(), column.series.method()}]);
}

// A new lane that is only as bad as another lane is known to be shows no new regression.
bool IsKnownFromAnotherLane(const v1::Suspect& suspect, const std::vector<FiledSuspect>& lasting,
                            double threshold) {
  return std::ranges::any_of(lasting, [&](const FiledSuspect& filed) {
    const v1::Suspect& known = filed.suspect;
    if (!IsSameKernel(known, suspect) || filed.blame == Blame::kGpu ||
        filed.blame == Blame::kMachine)
      return false;
    if (MeasureOf(suspect) == Measure::kOccupancy) return suspect.after() >= known.after();
    const bool lower_is_worse = suspect.after() < suspect.before();
    const double worse =
        lower_is_worse ? known.after() / suspect.after() : suspect.after() / known.after();
    // A broken benchmark has no values, which makes this NaN.
    return !(std::log(worse) > MinReportedRise(threshold, /*marked=*/false));
  });
}

class SuspicionFinder {
 public:
  SuspicionFinder(Database& database, const v1::Night& night, const std::string& base)
      : database_(database), night_(night), base_(base) {}

  absl::StatusOr<Suspicions> Run() {
    RETURN_IF_ERROR(database_.Transact([&](Transaction& transaction) {
      tonight_ = EntriesOfJobs(transaction, {night_.jobs().begin(), night_.jobs().end()});
      lasting_ = LastingSuspects(transaction, night_.suite());
      found_ = {};
      earlier_toolkits_ = ToolkitsBefore(transaction, night_.sweep(), ToTime(night_.start_time()));
      if (!lasting_.empty()) AddRetests(transaction);
      return absl::OkStatus();
    }));
    for (const v1::Entry& entry : tonight_) RETURN_IF_ERROR(SearchTrack(entry));
    RETURN_IF_ERROR(EndRemovedBenchmarks());
    return found_;
  }

 private:
  absl::Status SearchTrack(const v1::Entry& entry) {
    ResultTable table;
    ResultTable with_reference;
    std::vector<FiledSuspect> known;
    RETURN_IF_ERROR(database_.Transact([&](Transaction& transaction) {
      table = LoadResults(transaction, entry.track().track(), kWindow);
      known.clear();
      for (const std::int64_t track : TracksOfOneHistory(transaction, entry.track().track()))
        std::ranges::move(SuspectsOfTrack(transaction, track), std::back_inserter(known));
      const bool is_new_lane = table.entries.size() <= kFirstNights && known.empty();
      if (const v1::Entry* reference =
              is_new_lane ? ReferenceFor(entry, tonight_, base_) : nullptr) {
        with_reference = LoadResults(transaction, {entry});
        Prepend(LoadResults(transaction, {*reference}), with_reference);
      }
      return absl::OkStatus();
    }));
    if (table.entries.size() == 1 && with_reference.entries.empty() && !earlier_toolkits_.empty())
      found_.without_baseline.push_back(entry);
    const Detector before(table, known);
    for (FiledSuspect& filed : known) {
      RETURN_IF_ERROR(Reconsider(filed, before, entry));
      // One that reopens tonight is not new.
      filed.lasts |= found_.still_shown.contains(filed.regression) && before.IsStillWorse(filed);
    }
    const Detector detector(table, known);
    const v1::Entry* right_lane = RightLaneBeside(entry);
    for (v1::Suspect& suspect : detector.Suspects()) {
      if (!detector.IsCurrent(suspect)) continue;
      // An earlier night may have had other source, which replay cannot compare with tonight's.
      if (right_lane != nullptr && MeasureOf(suspect) == Measure::kBroken) {
        suspect.set_good_entry(right_lane->entry());
        suspect.set_bad_entry(entry.entry());
        AddSuspect(*right_lane, entry, suspect);
        continue;
      }
      const v1::Entry& good = table.EntryById(suspect.good_entry());
      const v1::Entry& bad = table.EntryById(suspect.bad_entry());
      // One bad result with nothing changed is most likely a spike, so it waits for another night.
      if (suspect.lone() && ChangesBetween(good, bad).empty()) continue;
      AddSuspect(good, bad, suspect);
    }
    for (const v1::Suspect& suspect : Detector(with_reference, {}).Suspects()) {
      if (!IsKnownFromAnotherLane(suspect, lasting_, entry.track().threshold()))
        AddSuspect(with_reference.entries[0], entry, suspect);
    }
    return absl::OkStatus();
  }

  absl::Status Reconsider(const FiledSuspect& filed, const Detector& detector,
                          const v1::Entry& entry) {
    const v1::Suspect& suspect = filed.suspect;
    if (suspect.recovered()) {
      if (filed.blame == Blame::kGpu || !detector.HasRelapsed(filed)) return absl::OkStatus();
      found_.endings.push_back({filed.regression, suspect, std::nullopt});
      found_.still_shown.insert(filed.regression);
      return absl::OkStatus();
    }
    // A kernel that failed to compile was not removed.
    const bool partly_built =
        std::ranges::count(night_.partly_built(), entry.track().benchmark()) > 0;
    if (partly_built && MeasureOf(suspect) != Measure::kBroken &&
        !detector.HasNewestResult(suspect))
      return absl::OkStatus();
    const std::string only_gpu = filed.blame == Blame::kGpu ? filed.gpu_uuid : "";
    const std::optional<Ending> ending = detector.EndingOf(suspect, filed.since, only_gpu);
    if (ending) {
      if (ending->gone && suspect.gone()) return absl::OkStatus();
      ASSIGN_OR_RETURN(const bool cleared, AreOutputsCleared(suspect, entry));
      if (cleared) found_.endings.push_back({filed.regression, suspect, ending});
      return absl::OkStatus();
    }
    const std::optional<double> level = detector.NewLevelOf(filed);
    if (level && !suspect.gone()) found_.new_levels.push_back({suspect, *level});
    if (filed.lasts || !detector.IsStillWorse(filed)) return absl::OkStatus();
    if (suspect.gone()) {
      // The window may have moved past the change of workload that ended it.
      ASSIGN_OR_RETURN(const v1::Entry bad, BadEntryOf(suspect));
      if (MeasureOf(suspect) == Measure::kTime && bad.workload() != entry.workload())
        return absl::OkStatus();
      found_.endings.push_back({filed.regression, suspect, std::nullopt});
    }
    found_.still_shown.insert(filed.regression);
    return absl::OkStatus();
  }

  // A benchmark that the suite no longer has gets no entry, so its series cannot show their end.
  absl::Status EndRemovedBenchmarks() {
    std::erase_if(lasting_, [&](const FiledSuspect& filed) {
      return filed.suspect.sweep() != night_.sweep();
    });
    if (lasting_.empty() || night_.jobs().empty()) return absl::OkStatus();
    std::set<std::string> planned;
    for (const std::int64_t number : night_.jobs()) {
      ASSIGN_OR_RETURN(const StoredJob job, LoadJob(database_, number, /*with_results=*/false));
      for (const v1::PlannedComparison& each : job.plan.comparisons())
        planned.insert(each.benchmark());
    }
    for (const FiledSuspect& filed : lasting_) {
      if (planned.contains(filed.suspect.benchmark())) continue;
      const Ending ending{ToTime(night_.start_time()), /*gone=*/true};
      found_.endings.push_back({filed.regression, filed.suspect, ending});
    }
    return absl::OkStatus();
  }

  absl::StatusOr<v1::Entry> BadEntryOf(const v1::Suspect& suspect) {
    return database_.With<v1::Entry>([&](Transaction& transaction) {
      return EntriesById(transaction, {suspect.bad_entry()}).at(0);
    });
  }

  absl::StatusOr<bool> AreOutputsCleared(const v1::Suspect& suspect, const v1::Entry& tonight) {
    if (MeasureOf(suspect) != Measure::kBroken) return true;
    ASSIGN_OR_RETURN(const v1::Entry bad, BadEntryOf(suspect));
    ASSIGN_OR_RETURN(const v1::Comparison earlier, ComparisonOfLane(database_, bad));
    ASSIGN_OR_RETURN(const v1::Comparison later, ComparisonOfLane(database_, tonight));
    return ClearsWrongOutputs(earlier, later);
  }

  // If the entry's output is wrong, tonight's entry whose output is right. Otherwise null.
  const v1::Entry* RightLaneBeside(const v1::Entry& entry) const {
    for (const v1::WrongLane& wrong : night_.wrong_lanes()) {
      const auto is_of_lane = [&](const v1::Entry& one, const std::string& lane) {
        return one.job() == wrong.job() && one.track().benchmark() == wrong.benchmark() &&
               one.track().arch() == wrong.arch() && one.track().lane() == lane;
      };
      if (!is_of_lane(entry, wrong.lane())) continue;
      for (const v1::Entry& other : tonight_) {
        if (is_of_lane(other, wrong.right_lane())) return &other;
      }
    }
    return nullptr;
  }

  void AddSuspect(const v1::Entry& good, const v1::Entry& bad, const v1::Suspect& suspect) {
    *RerunOf(good, bad, 0).add_suspects() = suspect;
    lasting_.push_back({suspect});
  }

  v1::Rerun& RerunOf(const v1::Entry& good, const v1::Entry& bad, std::int64_t retested) {
    for (v1::Rerun& rerun : found_.reruns) {
      if (rerun.good().entry() == good.entry() && rerun.bad().entry() == bad.entry() &&
          rerun.retested_regression() == retested)
        return rerun;
    }
    v1::Rerun& rerun = found_.reruns.emplace_back();
    *rerun.mutable_good() = good;
    *rerun.mutable_bad() = bad;
    rerun.set_retested_regression(retested);
    return rerun;
  }

  // When new toolkits have arrived, each kernel that is still regressed is tried with the newest of
  // them. It is tried once, however many lanes it regressed in.
  void AddRetests(Transaction& transaction) {
    std::string toolkit;
    for (const v1::Entry& entry : tonight_) {
      if (std::ranges::count(earlier_toolkits_, entry.toolkit()) == 0)
        toolkit = std::max(toolkit, entry.toolkit(), OlderVersion());
    }
    std::set<std::string> seen;
    if (toolkit.empty()) return;
    for (const FiledSuspect& filed : lasting_) {
      const v1::Suspect& suspect = filed.suspect;
      if (filed.blame != Blame::kCode) continue;
      const v1::Entry good = EntriesById(transaction, {suspect.good_entry()}).at(0);
      v1::Entry bad = EntriesById(transaction, {suspect.bad_entry()}).at(0);
      if (bad.track().sweep() != night_.sweep() || !OlderVersion()(bad.toolkit(), toolkit))
        continue;
      const std::string kernel = ShellJoin({std::to_string(filed.regression), suspect.name(),
                                            suspect.measure(), suspect.benchmark(), suspect.gpu()});
      if (!seen.insert(kernel).second) continue;
      bad.set_toolkit(toolkit);
      *RerunOf(good, bad, filed.regression).add_suspects() = suspect;
    }
  }

  Database& database_;
  const v1::Night& night_;
  const std::string& base_;
  std::vector<v1::Entry> tonight_;
  // Empty on the sweep's first night.
  Strings earlier_toolkits_;
  // The suite's lasting regressions, and tonight's suspects so far. Entries are searched in order
  // of toolkit, so a slowdown is attributed to the oldest toolkit that has it.
  std::vector<FiledSuspect> lasting_;
  Suspicions found_;
};

}  // namespace

absl::StatusOr<Suspicions> FindSuspicions(Database& database, const v1::Night& night,
                                          const std::string& base) {
  return SuspicionFinder(database, night, base).Run();
}

}  // namespace warpwatch
