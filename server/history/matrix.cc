#include "server/history/matrix.h"

#include <unordered_map>

#include "lib/compare/selection.h"
#include "lib/compare/verdict.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

// Keeps the entries that have the chosen value, and returns all the values that there were.
template <class Field>
Strings Narrow(std::vector<v1::Entry>& entries, std::string& chosen, const Field& field) {
  std::set<std::string> values;
  for (const v1::Entry& entry : entries) values.insert(field(entry));
  if (!values.contains(chosen)) chosen = field(entries.back());
  std::erase_if(entries, [&](const v1::Entry& entry) { return field(entry) != chosen; });
  return {values.begin(), values.end()};
}

// A benchmark's newest entry in each column; null where it has none.
using Across = std::vector<const v1::Entry*>;

void AddBenchmark(Transaction& transaction, const std::string& benchmark, const Across& entries,
                  std::size_t base, Matrix& matrix,
                  std::vector<std::pair<double, double>>& totals) {
  const std::size_t first = matrix.rows.size();
  std::unordered_map<std::string, std::size_t> places;
  std::vector<std::pair<bool, bool>>
      kinds;  // Whether higher is better, and whether it is the total.
  for (std::size_t column = 0; column < entries.size(); ++column) {
    if (entries[column] == nullptr) continue;
    for (const Column& series : LoadSheet(transaction, {*entries[column]}).columns) {
      const bool is_total = series.series.method() == "total";
      if (!series.cells[0].present() && (entries[column]->broken().empty() || !is_total)) continue;
      const auto [place, is_new] =
          places.emplace(series.series.method() + series.series.name(), matrix.rows.size());
      if (is_new) {
        matrix.rows.push_back({benchmark, series.series.name(), series.series.unit(),
                               std::vector<MatrixCell>(entries.size())});
        kinds.emplace_back(series.series.higher_is_better(), is_total);
      }
      matrix.rows[place->second].cells[column] = {.series = series.series.series(),
                                                  .figures = series.cells[0]};
    }
  }
  const bool has_base = entries[base] != nullptr && entries[base]->broken().empty();
  for (std::size_t column = 0; column < entries.size(); ++column) {
    MatrixColumn& summary = matrix.columns[column];
    if (column == base || (entries[column] == nullptr && entries[base] == nullptr)) continue;
    const bool broken = entries[column] != nullptr && !entries[column]->broken().empty();
    if (broken && (has_base || entries[base] == nullptr)) {
      ++summary.counts[v1::VERDICT_BROKEN];
    } else if (entries[column] == nullptr || !has_base) {
      ++summary.missing;
    }
    if (entries[column] == nullptr || entries[base] == nullptr) continue;
    summary.other_source |= entries[column]->source() != entries[base]->source();
    for (std::size_t row = first; row < matrix.rows.size(); ++row) {
      std::vector<MatrixCell>& cells = matrix.rows[row].cells;
      const auto [higher_is_better, is_total] = kinds[row - first];
      cells[column].judged = JudgeCells(*entries[base], cells[base].figures, *entries[column],
                                        cells[column].figures, higher_is_better);
      const bool either = cells[base].figures.present() || cells[column].figures.present();
      if (!is_total && !broken && has_base && either)
        ++summary.counts[cells[column].judged.verdict];
      summary.slower_total |= is_total && cells[column].judged.verdict == v1::VERDICT_SLOWER;
      if (!is_total || cells[column].judged.ratio == 0) continue;
      totals[column].first += cells[base].figures.value;
      totals[column].second += cells[column].figures.value;
    }
  }
}

}  // namespace

Matrix MakeMatrix(Transaction& transaction, MatrixChoice choice) {
  Matrix matrix{.choice = std::move(choice), .suites = SuiteNames(transaction)};
  MatrixChoice& chosen = matrix.choice;
  if (matrix.suites.empty()) return matrix;
  if (std::ranges::count(matrix.suites, chosen.suite) == 0) chosen.suite = matrix.suites[0];
  std::vector<v1::Entry> entries = LatestEntries(transaction, chosen.suite);
  if (entries.empty()) return matrix;
  matrix.gpus = Narrow(entries, chosen.gpu, [](const v1::Entry& one) {
    return one.track().gpu().empty() ? one.track().arch() : one.track().gpu();
  });
  matrix.drivers = Narrow(entries, chosen.driver, [](const v1::Entry& one) {
    return one.driver().empty() ? "unknown" : one.driver();
  });
  if (matrix.drivers == Strings{"unknown"}) matrix.drivers.clear();

  const bool flags_vary = std::ranges::any_of(
      entries, [&](const v1::Entry& one) { return one.flags() != entries[0].flags(); });
  const auto name_of = [&](const v1::Entry& one) {
    return std::string(Trim((one.toolkit().empty() ? "unknown" : one.toolkit()) + " " +
                            (flags_vary ? one.flags() : "")));
  };
  std::map<std::pair<std::vector<int>, std::string>, google::protobuf::Timestamp> names;
  for (const v1::Entry& entry : entries)
    names[{VersionNumbers(entry.toolkit()), name_of(entry)}] = entry.time();
  for (const auto& [key, time] : names) matrix.columns.push_back({key.second, time});
  const auto place_of = [&](const std::string& name) {
    return std::ranges::find(matrix.columns, name, &MatrixColumn::name) - matrix.columns.begin();
  };
  if (place_of(chosen.base) == std::ssize(matrix.columns)) {
    // A sweep's base is its first variant.
    const auto own = std::find_if(entries.rbegin(), entries.rend(), [](const v1::Entry& one) {
      return one.job() != 0 && one.variant() == 0;
    });
    chosen.base = own == entries.rend() ? matrix.columns[0].name : name_of(*own);
  }

  std::map<std::pair<std::string, std::string>, Across> benchmarks;
  for (const v1::Entry& entry : entries) {
    Across& across = benchmarks[{entry.track().benchmark(), entry.track().arch()}];
    across.resize(matrix.columns.size());
    across[place_of(name_of(entry))] = &entry;
  }
  std::vector<std::pair<double, double>> totals(matrix.columns.size());
  for (const auto& [key, across] : benchmarks)
    AddBenchmark(transaction, key.first, across, place_of(chosen.base), matrix, totals);
  for (std::size_t i = 0; i < totals.size(); ++i)
    matrix.columns[i].total_ratio = totals[i].first > 0 ? totals[i].second / totals[i].first : 0;

  if (!chosen.kernel.empty())
    std::erase_if(matrix.rows, [&](const MatrixRow& row) {
      return !NameHas(row.name, chosen.kernel) && !NameHas(row.benchmark, chosen.kernel);
    });
  std::ranges::stable_sort(matrix.rows, {}, [](const MatrixRow& row) {
    std::pair<int, double> worst = {INT32_MAX, 0};
    for (const MatrixCell& cell : row.cells) {
      const v1::Verdict verdict = cell.judged.verdict;
      const int rank = IsRegression(verdict)           ? Rank(verdict)
                       : verdict == v1::VERDICT_FASTER ? 100
                                                       : 101;
      worst = std::min(worst,
                       {rank, cell.judged.ratio == 0 ? 0 : -std::abs(std::log(cell.judged.ratio))});
    }
    return worst;
  });
  return matrix;
}

}  // namespace warpwatch
