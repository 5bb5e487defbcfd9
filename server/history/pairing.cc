#include "server/history/pairing.h"

#include <fmt/ranges.h>
#include <ranges>
#include <set>

#include "lib/compare/selection.h"
#include "lib/schedule/dates.h"
#include "lib/text/version.h"
#include "server/history/past.h"

namespace warpwatch {
namespace {

using Entries = std::vector<v1::Entry>;

// A result is superseded once others of its kind have been coming for this long without it.
constexpr absl::Duration kRetiredAge = absl::Hours(24 * 30);

template <class Field, class Matches>
absl::Status Narrow(const char* what, const std::string& wanted, const Field& field,
                    const Matches& matches, Entries& entries) {
  if (wanted.empty() || entries.empty()) return absl::OkStatus();
  std::set<std::string> values;
  for (const v1::Entry& entry : entries) values.insert(field(entry));
  values.erase("");
  std::erase_if(entries, [&](const v1::Entry& entry) { return !matches(field(entry)); });
  if (!entries.empty()) return absl::OkStatus();
  return Error(absl::StatusCode::kNotFound, "no stored result has the {} \"{}\"; they have {}",
               what, wanted, values.empty() ? "none" : fmt::to_string(fmt::join(values, ", ")));
}

// The entries are in order of time.
void LeaveOutRetired(Entries& entries, Strings& notes) {
  std::map<std::string, absl::Time> newest_of_sweep, newest_of_benchmark;
  for (const v1::Entry& entry : entries) {
    newest_of_sweep[entry.track().sweep()] = ToTime(entry.time());
    newest_of_benchmark[DescribeBenchmark(entry.track())] = ToTime(entry.time());
  }
  std::set<std::string> retired;
  std::erase_if(entries, [&](const v1::Entry& entry) {
    const std::string benchmark = DescribeBenchmark(entry.track());
    const absl::Time last = newest_of_benchmark[benchmark];
    if (entry.job() == 0 || newest_of_sweep[entry.track().sweep()] - last < kRetiredAge)
      return false;
    retired.insert(fmt::format("{} is left out, since its sweep last ran it on {}.", benchmark,
                               FormatDate(ToTimestamp(last))));
    return true;
  });
  notes.insert(notes.end(), retired.begin(), retired.end());
}

// A lane's nights with an earlier driver are superseded.
Entries NewestOfEachLane(const Entries& entries) {
  Entries newest;
  std::set<std::pair<std::int64_t, std::string>> seen;
  for (const v1::Entry& entry : std::views::reverse(entries)) {
    if (entry.job() == 0 || seen.emplace(entry.track().track(), entry.toolkit()).second)
      newest.push_back(entry);
  }
  return newest;
}

// One side's entries. The first key describes the benchmark. The second is equal for entries of the
// two sides that are to be compared with each other.
using SideEntries = std::map<std::string, std::map<std::string, Entries>>;

// Within a key the newest comes first, then one whose lane has exactly the name asked for, then the
// one with the newest driver, and last the first variant of its job.
SideEntries KeyEntries(Entries entries, const v1::Moment& moment, bool lanes_are_named,
                       const Entries& both_sides) {
  const std::vector<const Axis*> further_axes = FurtherSweptAxes(both_sides);
  const std::map<std::string, std::string> archs = ComparedArchs(both_sides);
  std::ranges::stable_sort(entries, std::greater(), [&](const v1::Entry& entry) {
    return std::tuple(entry.time().seconds(), entry.track().lane() == moment.lane(),
                      VersionNumbers(entry.driver()), -std::int64_t{entry.variant()});
  });
  SideEntries keyed;
  for (const v1::Entry& entry : entries) {
    const bool by_lane = !lanes_are_named || entry.job() == 0;
    const std::string key =
        by_lane ? entry.track().lane() : entry.flags() + LabelAlong(further_axes, entry);
    v1::Track track = entry.track();
    track.set_arch(archs.at(track.arch()));
    keyed[DescribeBenchmark(track)][key].push_back(entry);
  }
  return keyed;
}

// Pairs the newest entries. Between toolkits or lanes, imports are paired for each driver that both
// sides have, and the newest candidate is paired in any case.
std::vector<EntryPair> ChoosePairs(const Entries& bases, const Entries& candidates,
                                   const v1::CompareHistoryRequest& request) {
  const v1::Entry& newest = candidates.front();
  if (newest.job() != 0 || request.base().lane() == request.candidate().lane())
    return {{bases.front(), newest}};
  std::vector<EntryPair> pairs;
  std::set<std::string> drivers;
  for (const v1::Entry& candidate : candidates) {
    if (ToTime(newest.time()) - ToTime(candidate.time()) > kRetiredAge) break;
    if (!drivers.insert(candidate.driver()).second) continue;
    const auto alike = std::ranges::find(bases, candidate.driver(), &v1::Entry::driver);
    if (alike != bases.end()) {
      pairs.push_back({*alike, candidate});
    } else if (pairs.empty()) {
      pairs.push_back({bases.front(), candidate});
    }
  }
  return pairs;
}

}  // namespace

absl::Status FilterEntries(const v1::CompareHistoryRequest& request, Entries& entries,
                           Strings& notes) {
  RETURN_IF_ERROR(Narrow(
      "sweep", request.sweep(), [](const v1::Entry& entry) { return entry.track().sweep(); },
      [&](const std::string& sweep) { return sweep == request.sweep(); }, entries));
  const auto target_of = [](const v1::Entry& entry) {
    return entry.track().gpu().empty() ? entry.track().arch() : entry.track().gpu();
  };
  // "NVIDIA H100" is a part of "NVIDIA H100 PCIe", and must be able to select only itself.
  const bool is_whole = std::ranges::count(entries, request.gpu(), target_of) > 0;
  const auto is_gpu = [&](const std::string& gpu) {
    return is_whole ? gpu == request.gpu() : NameHas(gpu, request.gpu());
  };
  RETURN_IF_ERROR(Narrow("GPU", request.gpu(), target_of, is_gpu, entries));
  RETURN_IF_ERROR(Narrow(
      "driver", request.driver(), std::mem_fn(&v1::Entry::driver),
      [&](const std::string& driver) { return VersionCovers(request.driver(), driver); }, entries));
  LeaveOutRetired(entries, notes);
  return absl::OkStatus();
}

Entries EntriesOfSide(Entries entries, const v1::Moment& moment) {
  const std::string& wanted = moment.lane();
  std::erase_if(entries, [&](const v1::Entry& entry) {
    const std::string& lane = entry.track().lane();
    return !wanted.empty() && wanted != lane && wanted != kExactLane + lane &&
           wanted != kExactToolkit + entry.toolkit() && !VersionCovers(wanted, entry.toolkit());
  });
  return entries;
}

Pairing PairEntries(const Entries& bases, const Entries& candidates,
                    const v1::CompareHistoryRequest& request) {
  const bool named = !request.base().lane().empty() || !request.candidate().lane().empty();
  const Entries newest_bases = NewestOfEachLane(bases);
  const Entries newest_candidates = NewestOfEachLane(candidates);
  Entries both = newest_bases;
  both.insert(both.end(), newest_candidates.begin(), newest_candidates.end());
  SideEntries keyed_bases = KeyEntries(newest_bases, request.base(), named, both);
  Pairing pairing;
  for (const auto& [benchmark, keyed] :
       KeyEntries(newest_candidates, request.candidate(), named, both)) {
    auto& unpaired = keyed_bases[benchmark];
    const bool one_each = named && keyed.size() == 1 && unpaired.size() == 1;
    for (const auto& [key, entries] : keyed) {
      const auto alike = one_each ? unpaired.begin() : unpaired.find(key);
      if (alike == unpaired.end()) {
        pairing.only_candidate.push_back(entries.front());
        continue;
      }
      for (EntryPair& pair : ChoosePairs(alike->second, entries, request)) {
        if (pair.base.entry() == pair.candidate.entry()) {
          pairing.on_both_sides.push_back(std::move(pair.base));
        } else {
          pairing.pairs.push_back(std::move(pair));
        }
      }
      unpaired.erase(alike);
    }
  }
  for (const auto& [benchmark, unpaired] : keyed_bases) {
    for (const auto& [key, entries] : unpaired) pairing.only_base.push_back(entries.front());
  }
  return pairing;
}

std::string DescribeBenchmark(const v1::Track& track) {
  std::string text = fmt::format("{} of {}", track.benchmark(), track.suite());
  if (!track.gpu().empty()) text += " on " + track.gpu();
  if (!track.arch().empty()) text += " for " + track.arch();
  if (track.sweep().empty()) return text + ", imported";
  return track.sweep() == track.suite() ? text : text + ", sweep " + track.sweep();
}

}  // namespace warpwatch
