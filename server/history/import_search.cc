#include "server/history/import_search.h"

#include <set>

#include "lib/schedule/dates.h"

namespace warpwatch {
namespace {

constexpr std::int64_t kEntriesInStage = 16;
constexpr std::int64_t kStagesInWindow = 4;
// The oldest stage of a window only shows what came before the others.
constexpr std::int64_t kRevisedStages = kStagesInWindow - 1;

// The position of the first entry of the `count` stages that end with `stage`.
std::ptrdiff_t StartOf(std::int64_t count, std::int64_t stage) {
  return std::max<std::int64_t>(0, stage + 1 - count) * kEntriesInStage;
}

// Whether the time only went back to where a suspect that never really recovered had put it.
bool IsRelapse(const v1::Suspect& suspect, absl::Time since,
               const std::vector<FiledSuspect>& suspects) {
  return std::ranges::any_of(suspects, [&](const FiledSuspect& earlier) {
    const v1::Suspect& known = earlier.suspect;
    if (known.series() != suspect.series() || !known.has_ratio() || !suspect.has_ratio())
      return false;
    const bool lasted = earlier.since < since && (!earlier.ending || earlier.ending->time > since);
    return lasted && ShareShownBy(suspect.before(), known) < 0.5 &&
           ShareShownBy(suspect.after(), known) < 1.2;
  });
}

// A series that was broken when the window began has nothing in it to be compared with. This
// returns the entries from before each such failure.
std::vector<v1::Entry> EntriesBeforeFailures(const std::vector<v1::Entry>& entries,
                                             std::ptrdiff_t window_start,
                                             const std::vector<FiledSuspect>& suspects) {
  const absl::Time start_time = ToTime(entries[window_start].time());
  std::set<std::ptrdiff_t> positions;
  for (const FiledSuspect& filed : suspects) {
    if (MeasureOf(filed.suspect) != Measure::kBroken) continue;
    if (filed.ending && filed.ending->time < start_time) continue;
    const auto good = std::ranges::find(entries, filed.suspect.good_entry(), &v1::Entry::entry);
    const std::ptrdiff_t end = good - entries.begin() + 1;
    for (auto i = std::max<std::ptrdiff_t>(0, end - kEntriesInStage);
         i < std::min(end, window_start); ++i)
      positions.insert(i);
  }
  std::vector<v1::Entry> found;
  found.reserve(positions.size());
  for (const std::ptrdiff_t position : positions) found.push_back(entries[position]);
  return found;
}

// The first `earlier` entries are from before the stage's own window.
void SearchWindow(const ResultTable& window, std::ptrdiff_t earlier, std::int64_t stage,
                  std::vector<FiledSuspect>& suspects) {
  // A step can seem to move by a few results as more come in, and must not slip between stages.
  constexpr std::ptrdiff_t kSlack = 4;
  const std::ptrdiff_t revised =
      earlier + StartOf(kRevisedStages, stage) - StartOf(kStagesInWindow, stage);
  const absl::Time revised_from = ToTime(window.entries[revised].time());
  const absl::Time accepted_from =
      ToTime(window.entries[std::max<std::ptrdiff_t>(0, revised - kSlack)].time());
  const Detector plain(window, {});
  for (FiledSuspect& filed : suspects) {
    if (filed.ending && !filed.ending->gone && filed.ending->time < revised_from) continue;
    const std::optional<Ending> ending = plain.EndingOf(filed.suspect, filed.since);
    // The series may have ended before the window begins.
    const bool is_still_gone =
        filed.ending && filed.ending->time < revised_from && ending && ending->gone;
    if (!is_still_gone) filed.ending = ending;
  }
  for (FiledSuspect& filed : suspects) filed.lasts = !filed.ending;
  for (const v1::Suspect& suspect : Detector(window, suspects).Suspects()) {
    // One slow result may be a spike, but one failure is a failure.
    if (suspect.lone() && MeasureOf(suspect) != Measure::kBroken) continue;
    const absl::Time since = ToTime(window.EntryById(suspect.bad_entry()).time());
    // Near the start of the window there is too little to compare with. Earlier stages had more.
    if (since < accepted_from && !suspect.drift()) continue;
    if (IsRelapse(suspect, since, suspects)) continue;
    suspects.push_back({.suspect = suspect,
                        .since = since,
                        .ending = plain.EndingOf(suspect, since),
                        .stage = stage});
  }
}

}  // namespace

std::int64_t StageOf(std::size_t position) {
  return static_cast<std::int64_t>(position) / kEntriesInStage;
}

bool IsSettled(const FiledSuspect& filed, const std::vector<v1::Entry>& entries,
               std::int64_t stage) {
  const auto bad = std::ranges::find(entries, filed.suspect.bad_entry(), &v1::Entry::entry);
  return filed.stage < stage && bad != entries.end() &&
         bad - entries.begin() < StartOf(kRevisedStages, stage);
}

ImportFindings SearchImports(const std::vector<v1::Entry>& entries, const WindowLoader& load,
                             std::int64_t first_stage, std::vector<FiledSuspect> suspects) {
  ImportFindings findings;
  if (entries.empty()) return findings;
  ResultTable window;
  for (std::int64_t stage = first_stage; stage <= StageOf(entries.size() - 1); ++stage) {
    std::erase_if(suspects,
                  [&](const FiledSuspect& filed) { return !IsSettled(filed, entries, stage); });
    const std::ptrdiff_t end = std::min(std::ssize(entries), (stage + 1) * kEntriesInStage);
    const std::ptrdiff_t start = StartOf(kStagesInWindow, stage);
    std::vector<v1::Entry> searched = EntriesBeforeFailures(entries, start, suspects);
    const std::ptrdiff_t earlier = std::ssize(searched);
    searched.insert(searched.end(), entries.begin() + start, entries.begin() + end);
    window = load(std::move(searched));
    SearchWindow(window, earlier, stage, suspects);
  }
  const Detector newest(window, suspects);
  for (const FiledSuspect& filed : suspects) {
    if (filed.ending) continue;
    if (newest.IsStillWorse(filed)) findings.still_shown.push_back(filed.suspect);
    if (const std::optional<double> level = newest.NewLevelOf(filed))
      findings.new_levels.push_back({filed.suspect, *level});
  }
  findings.suspects = std::move(suspects);
  return findings;
}

}  // namespace warpwatch
