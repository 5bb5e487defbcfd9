#include "server/history/impact.h"

#include "lib/compare/selection.h"
#include "lib/compare/stored.h"
#include "lib/compare/uncompared.h"
#include "lib/compare/verdict.h"
#include "lib/schedule/dates.h"
#include "lib/variants/values.h"
#include "server/history/past.h"
#include "server/jobs/catalog.h"

namespace warpwatch {
namespace {

// The lane of an import that names none.
constexpr char kDefaultImportLane[] = "imported";

// "paths of solver on NVIDIA H200 for sm_90".
std::string DescribeBenchmark(const v1::Track& track) {
  std::string text = fmt::format("{} of {}", track.benchmark(), track.suite());
  if (!track.gpu().empty()) text += " on " + track.gpu();
  if (!track.arch().empty()) text += " for " + track.arch();
  if (track.sweep().empty()) return text + ", imported";
  return track.sweep() == track.suite() ? text : text + ", sweep " + track.sweep();
}

// One side's entries. The first key describes the benchmark. The second is equal for entries of the
// two sides that are to be compared with each other.
using SideEntries = std::map<std::string, std::map<std::string, v1::Entry>>;

std::vector<v1::Entry> EntriesAt(Transaction& transaction, const v1::CompareHistoryRequest& request,
                                 const v1::Moment& moment) {
  const absl::Time until = moment.has_until() ? ToTime(moment.until()) : absl::InfiniteFuture();
  std::vector<v1::Entry> entries = LatestEntries(transaction, request.suite(), until);
  std::erase_if(entries, [&](const v1::Entry& entry) {
    const bool lane_fits = moment.lane().empty() || entry.track().lane() == moment.lane() ||
                           VersionCovers(moment.lane(), entry.toolkit());
    return !lane_fits || !NameHas(entry.track().gpu(), request.gpu());
  });
  return entries;
}

// Keeps one entry for each key: the newest, then one whose lane has exactly the name asked for, and
// then the one with the newest driver, and last the first variant of its job.
SideEntries KeyEntries(const std::vector<v1::Entry>& entries, const v1::Moment& moment,
                       bool lanes_are_named, const std::vector<v1::Entry>& both_sides) {
  const std::vector<const Axis*> further_axes = FurtherSweptAxes(both_sides);
  const std::map<std::string, std::string> archs = ComparedArchs(both_sides);
  const auto preference = [&](const v1::Entry& entry) {
    return std::tuple(entry.time().seconds(), entry.track().lane() == moment.lane(),
                      VersionNumbers(entry.driver()), -std::int64_t{entry.variant()});
  };
  SideEntries keyed;
  for (const v1::Entry& entry : entries) {
    const bool by_lane = !lanes_are_named || entry.job() == 0;
    const std::string key =
        by_lane ? entry.track().lane() : entry.flags() + LabelAlong(further_axes, entry);
    v1::Track track = entry.track();
    track.set_arch(archs.at(track.arch()));
    v1::Entry& best = keyed[DescribeBenchmark(track)][key];
    if (best.entry() == 0 || preference(entry) > preference(best)) best = entry;
  }
  return keyed;
}

struct EntryPair {
  v1::Entry base;
  v1::Entry candidate;
};

struct Pairing {
  std::vector<EntryPair> pairs;
  // The entries that are left over on each side.
  std::vector<v1::Entry> only_base;
  std::vector<v1::Entry> only_candidate;
};

// Pairs entries that have equal keys. If lanes were named and each side has just one entry for a
// benchmark, those two are paired whatever their keys.
Pairing PairUp(SideEntries bases, const SideEntries& candidates, bool lanes_are_named) {
  Pairing pairing;
  for (const auto& [benchmark, candidate_entries] : candidates) {
    auto& base_entries = bases[benchmark];
    for (const auto& [key, candidate] : candidate_entries) {
      const bool one_each =
          lanes_are_named && candidate_entries.size() == 1 && base_entries.size() == 1;
      const auto base = one_each ? base_entries.begin() : base_entries.find(key);
      if (base == base_entries.end()) {
        pairing.only_candidate.push_back(candidate);
        continue;
      }
      pairing.pairs.push_back({base->second, candidate});
      base_entries.erase(base);
    }
  }
  for (const auto& [benchmark, base_entries] : bases) {
    for (const auto& [key, base] : base_entries) pairing.only_base.push_back(base);
  }
  return pairing;
}

// An entry without a counterpart has no comparison of its own, so the first one counts its kernels.
void CountUnpaired(Transaction& transaction, const v1::Entry& entry, const char* side,
                   v1::CompareHistoryResponse& response) {
  const std::string place =
      fmt::format("{}, lane {}", DescribeBenchmark(entry.track()), entry.track().lane());
  response.add_notes(fmt::format("{}, has results only on the {} side.", place, side));
  Strings kernels;
  for (const SeriesColumn& column : LoadResults(transaction, {entry}).columns) {
    if (column.kind() != SeriesKind::kTotal && column.cells[0].present())
      kernels.push_back(fmt::format("{} [{}]", column.series.name(), place));
  }
  AddUncompared(MakeUncompared(UncomparedReason::kStoredOnOneSide, kernels),
                *response.mutable_comparisons(0));
}

// "12.6 of 2026-12-26".
std::string LabelOfEntry(const v1::Entry& entry) {
  std::string name = entry.track().lane();
  if (entry.job() == 0)
    name = name == kDefaultImportLane ? entry.toolkit() : entry.toolkit() + " " + name;
  return fmt::format("{} of {}", Trim(name), FormatDate(entry.time()));
}

absl::Status NoResults(Transaction& transaction, const std::string& suite, const char* side) {
  Versions toolkits;
  for (const v1::Entry& entry : LatestEntries(transaction, suite)) toolkits.insert(entry.toolkit());
  return Error(absl::StatusCode::kNotFound,
               "no stored result fits the {} side; the history has toolkits {}", side,
               ListVersions(toolkits));
}

absl::StatusOr<v1::CompareHistoryResponse> CompareMoments(
    Transaction& transaction, const v1::CompareHistoryRequest& request) {
  RETURN_IF_ERROR(CheckSuite(transaction, request.suite()));
  const std::vector<v1::Entry> bases = EntriesAt(transaction, request, request.base());
  const std::vector<v1::Entry> candidates = EntriesAt(transaction, request, request.candidate());
  if (bases.empty()) return NoResults(transaction, request.suite(), "first");
  if (candidates.empty()) return NoResults(transaction, request.suite(), "second");
  std::vector<v1::Entry> both = bases;
  both.insert(both.end(), candidates.begin(), candidates.end());
  const bool named = !request.base().lane().empty() || !request.candidate().lane().empty();

  const Pairing pairing = PairUp(KeyEntries(bases, request.base(), named, both),
                                 KeyEntries(candidates, request.candidate(), named, both), named);
  v1::CompareHistoryResponse response;
  for (const auto& [base, candidate] : pairing.pairs) {
    v1::Comparison& comparison = *response.add_comparisons();
    comparison =
        CompareStored(LoadResults(transaction, {base}), LoadResults(transaction, {candidate}));
    comparison.mutable_base()->set_label(LabelOfEntry(base));
    comparison.mutable_candidate()->set_label(LabelOfEntry(candidate));
    if (request.suite().empty())
      comparison.set_benchmark(candidate.track().suite() + "/" + comparison.benchmark());
  }
  if (response.comparisons().empty())
    return absl::NotFoundError("no benchmark has stored results on both sides");
  SortWorstFirst(*response.mutable_comparisons());
  for (const v1::Entry& entry : pairing.only_candidate)
    CountUnpaired(transaction, entry, "second", response);
  for (const v1::Entry& entry : pairing.only_base)
    CountUnpaired(transaction, entry, "first", response);
  return response;
}

}  // namespace

absl::StatusOr<v1::CompareHistoryResponse> CompareHistory(
    Database& database, const v1::CompareHistoryRequest& request) {
  return database.With<v1::CompareHistoryResponse>(
      [&](Transaction& transaction) { return CompareMoments(transaction, request); });
}

}  // namespace warpwatch
