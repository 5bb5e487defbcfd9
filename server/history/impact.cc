#include "server/history/impact.h"

#include "lib/compare/stored.h"
#include "lib/compare/uncompared.h"
#include "lib/compare/verdict.h"
#include "lib/report/regressions.h"
#include "lib/schedule/dates.h"
#include "server/history/detect.h"
#include "server/history/past.h"
#include "server/jobs/catalog.h"

namespace warpwatch {
namespace {

// The lane of an import that names none.
constexpr char kDefaultImportLane[] = "imported";

// An entry without a counterpart has no comparison of its own, so the first one counts its kernels.
void CountUnpaired(const ResultTable& table, const char* why,
                   v1::CompareHistoryResponse& response) {
  const v1::Track& track = table.entries[0].track();
  const std::string place = fmt::format("{}, lane {}", DescribeBenchmark(track), track.lane());
  response.add_notes(fmt::format("{}, {}.", place, why));
  if (response.comparisons().empty()) return;
  Strings kernels;
  for (const SeriesColumn& column : table.columns) {
    if (column.kind() != SeriesKind::kTotal && column.cells[0].present())
      kernels.push_back(fmt::format("{} [{}]", column.series.name(), place));
  }
  AddUncompared(MakeUncompared(UncomparedReason::kStoredOnOneSide, kernels),
                *response.mutable_comparisons(0));
}

// "12.6 of 2026-12-26".
std::string LabelOfEntry(const v1::Entry& entry) {
  const v1::Track& track = entry.track();
  std::string name = LaneWords(track.lane(), track.sweep(), track.suite());
  if (entry.job() == 0)
    name = name == kDefaultImportLane ? entry.toolkit() : entry.toolkit() + " " + name;
  return fmt::format("{} of {}", Trim(name), FormatDate(entry.time()));
}

absl::StatusOr<std::vector<v1::Entry>> LoadSide(Transaction& transaction,
                                                const v1::CompareHistoryRequest& request,
                                                const v1::Moment& moment, const char* side,
                                                Strings& notes) {
  const absl::Time until = moment.has_until() ? ToTime(moment.until()) : absl::InfiniteFuture();
  std::vector<v1::Entry> entries = LatestEntries(transaction, request.suite(), until);
  RETURN_IF_ERROR(FilterEntries(request, entries, notes));
  entries = EntriesOfSide(std::move(entries), moment);
  if (!entries.empty()) return entries;
  Versions toolkits;
  for (const v1::Entry& entry : LatestEntries(transaction, request.suite()))
    toolkits.insert(entry.toolkit());
  return Error(absl::StatusCode::kNotFound,
               "no stored result fits the {} side; the history has toolkits {}", side,
               ListVersions(toolkits));
}

absl::StatusOr<v1::CompareHistoryResponse> CompareMoments(
    Transaction& transaction, const v1::CompareHistoryRequest& request) {
  RETURN_IF_ERROR(CheckSuite(transaction, request.suite()));
  Strings notes;
  ASSIGN_OR_RETURN(const auto bases,
                   LoadSide(transaction, request, request.base(), "first", notes));
  ASSIGN_OR_RETURN(const auto candidates,
                   LoadSide(transaction, request, request.candidate(), "second", notes));
  const Pairing pairing = PairEntries(bases, candidates, request);
  if (pairing.pairs.empty() && !pairing.on_both_sides.empty()) {
    return Error(absl::StatusCode::kNotFound,
                 "both sides are the same results, of {}, so there is nothing to compare",
                 FormatDate(pairing.on_both_sides.front().time()));
  }
  if (pairing.pairs.empty())
    return absl::NotFoundError("no benchmark has stored results on both sides");
  EntryResults results(transaction);
  v1::CompareHistoryResponse response = ComparePairs(pairing, results);
  for (int i = 0; i < response.comparisons_size() && request.suite().empty(); ++i) {
    const v1::Track& track = pairing.pairs[i].candidate.track();
    response.mutable_comparisons(i)->set_benchmark(track.suite() + "/" + track.benchmark());
  }
  SortWorstFirst(*response.mutable_comparisons());
  for (const std::string& note : std::set(notes.begin(), notes.end())) response.add_notes(note);
  return response;
}

}  // namespace

const ResultTable& EntryResults::Of(const v1::Entry& entry) {
  const auto [place, is_new] = tables_.try_emplace(entry.entry());
  if (is_new) place->second = LoadResults(transaction_, {entry});
  return place->second;
}

Strings EntryResults::MissingFrom(const v1::Entry& entry) {
  if (entry.job() != 0) return {};
  const std::set<std::int64_t> recent = SeriesOfLastEntries(transaction_, entry, kImportsUntilGone);
  Strings names;
  for (const SeriesColumn& column : Of(entry).columns) {
    const bool is_missing = !column.cells[0].present() && column.cells[0].broken == nullptr;
    if (is_missing && column.kind() != SeriesKind::kTotal &&
        recent.contains(column.series.series()))
      names.push_back(column.series.name());
  }
  return names;
}

v1::CompareHistoryResponse ComparePairs(const Pairing& pairing, EntryResults& results) {
  v1::CompareHistoryResponse response;
  for (const auto& [base, candidate] : pairing.pairs) {
    v1::Comparison& comparison = *response.add_comparisons();
    comparison = CompareStored(results.Of(base), results.Of(candidate));
    comparison.mutable_base()->set_label(LabelOfEntry(base));
    comparison.mutable_candidate()->set_label(LabelOfEntry(candidate));
    Strings missing = results.MissingFrom(candidate);
    for (const v1::KernelComparison& row : comparison.kernels()) {
      std::erase(missing, row.name());
      std::erase(missing, row.base_name());
    }
    AddUncompared(MakeUncompared(UncomparedReason::kOnlyInEarlierImports, missing), comparison);
  }
  for (const v1::Entry& entry : pairing.only_candidate)
    CountUnpaired(results.Of(entry), "has results only on the second side", response);
  for (const v1::Entry& entry : pairing.only_base)
    CountUnpaired(results.Of(entry), "has results only on the first side", response);
  for (const v1::Entry& entry : pairing.on_both_sides)
    CountUnpaired(results.Of(entry), "has no other result than that of the first side", response);
  return response;
}

absl::StatusOr<v1::CompareHistoryResponse> CompareHistory(
    Database& database, const v1::CompareHistoryRequest& request) {
  return database.With<v1::CompareHistoryResponse>(
      [&](Transaction& transaction) { return CompareMoments(transaction, request); });
}

}  // namespace warpwatch
