#include "server/history/suspicions.h"

#include "lib/schedule/dates.h"
#include "lib/text/version.h"
#include "lib/variants/differences.h"
#include "server/history/detect.h"

namespace warpwatch {
namespace {

// A new lane has this many nights to be compared, in case its reference or its rerun is missing.
constexpr std::size_t kFirstNights = 3;

// What a lane is held against at first: the base, or else the driver before its own.
const v1::Entry* ReferenceFor(const v1::Entry& entry, const std::vector<v1::Entry>& tonight,
                              const std::string& base) {
  const v1::Entry* by_toolkit = nullptr;
  const v1::Entry* by_driver = nullptr;
  for (const v1::Entry& other : tonight) {
    if (other.job() != entry.job() || other.track().benchmark() != entry.track().benchmark() ||
        other.track().arch() != entry.track().arch() || other.flags() != entry.flags() ||
        !other.broken().empty())
      continue;
    if (other.driver() == entry.driver() && VersionCovers(base, other.toolkit()) &&
        OlderVersion()(other.toolkit(), entry.toolkit()))
      by_toolkit = &other;
    if (other.toolkit() == entry.toolkit() && OlderVersion()(other.driver(), entry.driver()) &&
        (by_driver == nullptr || OlderVersion()(by_driver->driver(), other.driver())))
      by_driver = &other;
  }
  return by_toolkit != nullptr ? by_toolkit : by_driver;
}

// Puts the reference before the sheet's one entry, as if that had been the lane's night before.
void Prepend(const Sheet& reference, Sheet& sheet) {
  std::map<std::pair<std::string, std::string>, Cell> cells;
  for (const Column& column : reference.columns)
    cells[{column.series.name(), column.series.method()}] = column.cells[0];
  sheet.entries.insert(sheet.entries.begin(), reference.entries[0]);
  for (Column& column : sheet.columns)
    column.cells.insert(column.cells.begin(),
                        cells[{column.series.name(), column.series.method()}]);
}

bool IsSameKernel(const v1::Suspect& a, const v1::Suspect& b) {
  return a.name() == b.name() && a.measure() == b.measure() && a.benchmark() == b.benchmark() &&
         a.gpu() == b.gpu();
}

// A new lane that is no worse than another is known to be tells nothing new.
bool IsOldNews(const v1::Suspect& suspect, const std::vector<Member>& lasting, double threshold) {
  return std::ranges::any_of(lasting, [&](const Member& member) {
    const v1::Suspect& known = member.suspect;
    if (!IsSameKernel(known, suspect) || member.blame == "gpu" || member.blame == "machine")
      return false;
    if (suspect.measure() == "occupancy") return suspect.after() >= known.after();
    const double worse = suspect.after() < suspect.before() ? known.after() / suspect.after()
                                                            : suspect.after() / known.after();
    return !(std::log(worse) > LeastRise(threshold, false));
  });
}

class Finder {
 public:
  Finder(Database& database, const v1::Night& night, const std::string& base)
      : database_(database), night_(night), base_(base) {}

  absl::StatusOr<Suspicions> Run() {
    RETURN_IF_ERROR(database_.Transact([&](Transaction& transaction) {
      tonight_ = EntriesOfJobs(transaction, {night_.jobs().begin(), night_.jobs().end()});
      lasting_ = LastingMembers(transaction, night_.suite());
      found_ = {};
      if (!lasting_.empty()) AddRetests(transaction);
      return absl::OkStatus();
    }));
    for (const v1::Entry& entry : tonight_) RETURN_IF_ERROR(LookAt(entry));
    return found_;
  }

 private:
  absl::Status LookAt(const v1::Entry& entry) {
    Sheet sheet, beside_reference;
    std::vector<Member> members;
    RETURN_IF_ERROR(database_.Transact([&](Transaction& transaction) {
      sheet = LoadSheet(transaction, entry.track().track(), kWindow);
      members = MembersOfTrack(transaction, entry.track().track());
      const v1::Entry* reference = sheet.entries.size() <= kFirstNights && members.empty()
                                       ? ReferenceFor(entry, tonight_, base_)
                                       : nullptr;
      if (reference != nullptr)
        Prepend(LoadSheet(transaction, {*reference}),
                beside_reference = LoadSheet(transaction, {entry}));
      return absl::OkStatus();
    }));
    const Detector detector(sheet, members);
    for (const Member& member : members) {
      if (member.suspect.recovered()) continue;
      if (const auto time = detector.RecoveryOf(member.suspect, member.since,
                                                member.blame == "gpu" ? member.gpu_uuid : ""))
        found_.recoveries.push_back({member.regression, member.suspect, *time});
    }
    const auto numbered = [&](std::int64_t number) -> const v1::Entry& {
      return *std::ranges::find(sheet.entries, number, &v1::Entry::entry);
    };
    for (const v1::Suspect& suspect : detector.Suspects()) {
      const v1::Entry& good = numbered(suspect.good_entry());
      const v1::Entry& bad = numbered(suspect.bad_entry());
      if ((suspect.lone() && ChangesBetween(good, bad).empty()) || !detector.IsCurrent(suspect))
        continue;
      *RerunOf(good, bad, 0).add_suspects() = suspect;
      lasting_.push_back({suspect});
    }
    for (const v1::Suspect& suspect : Detector(beside_reference, {}).Suspects()) {
      if (IsOldNews(suspect, lasting_, entry.track().threshold())) continue;
      *RerunOf(beside_reference.entries[0], entry, 0).add_suspects() = suspect;
      lasting_.push_back({suspect});
    }
    return absl::OkStatus();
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

  // Each kernel once, whatever its lanes, and with the newest of the toolkits that have arrived.
  void AddRetests(Transaction& transaction) {
    const Strings before = ToolkitsBefore(transaction, night_.sweep(), ToTime(night_.start_time()));
    std::string toolkit;
    for (const v1::Entry& entry : tonight_) {
      if (std::ranges::count(before, entry.toolkit()) == 0)
        toolkit = std::max(toolkit, entry.toolkit(), OlderVersion());
    }
    std::set<std::string> seen;
    for (const Member& member : lasting_) {
      const v1::Suspect& suspect = member.suspect;
      if (toolkit.empty() || member.blame != "code") continue;
      const v1::Entry good = EntriesNumbered(transaction, {suspect.good_entry()}).at(0);
      v1::Entry bad = EntriesNumbered(transaction, {suspect.bad_entry()}).at(0);
      if (bad.track().sweep() != night_.sweep() || !OlderVersion()(bad.toolkit(), toolkit) ||
          !seen.insert(ShellJoin({std::to_string(member.regression), suspect.name(),
                                  suspect.measure(), suspect.benchmark(), suspect.gpu()}))
               .second)
        continue;
      bad.set_toolkit(toolkit);
      *RerunOf(good, bad, member.regression).add_suspects() = suspect;
    }
  }

  Database& database_;
  const v1::Night& night_;
  const std::string& base_;
  std::vector<v1::Entry> tonight_;
  // With tonight's suspects so far. Entries are in order of toolkit, so the oldest bad one is
  // named.
  std::vector<Member> lasting_;
  Suspicions found_;
};

}  // namespace

absl::StatusOr<Suspicions> FindSuspicions(Database& database, const v1::Night& night,
                                          const std::string& base) {
  return Finder(database, night, base).Run();
}

}  // namespace warpwatch
