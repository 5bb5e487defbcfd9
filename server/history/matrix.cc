#include "server/history/matrix.h"

#include <unordered_map>

#include "lib/compare/continued_series.h"
#include "lib/compare/selection.h"
#include "lib/compare/verdict.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

// Keeps the entries whose `field` has the chosen value, and returns all the values that there were.
// A value that no entry has is replaced by the newest entry's.
template <class Field>
Strings Narrow(std::vector<v1::Entry>& entries, std::string& chosen, const Field& field) {
  std::set<std::string> values;
  for (const v1::Entry& entry : entries) values.insert(field(entry));
  if (!values.contains(chosen)) chosen = field(entries.back());
  std::erase_if(entries, [&](const v1::Entry& entry) { return field(entry) != chosen; });
  return {values.begin(), values.end()};
}

// A benchmark's newest entry in each column; null where it has none.
using EntryByColumn = std::vector<const v1::Entry*>;

struct SeriesRow {
  MatrixRow row;
  bool higher_is_better = false;
  bool is_total = false;
};

// A column's GPU time and the base's, summed over the benchmarks that both have.
struct TotalSeconds {
  double base = 0;
  double own = 0;
};

std::vector<SeriesRow> LoadRows(Transaction& transaction, const std::string& benchmark,
                                const EntryByColumn& entries, std::size_t base) {
  std::vector<ResultTable> tables(entries.size());
  for (std::size_t column = 0; column < entries.size(); ++column) {
    if (entries[column] != nullptr) tables[column] = LoadResults(transaction, {*entries[column]});
  }
  std::vector<SeriesRow> rows;
  std::unordered_map<std::string, std::size_t> positions;
  for (std::size_t column = 0; column < entries.size(); ++column) {
    if (entries[column] == nullptr) continue;
    const bool broken = !entries[column]->broken().empty();
    // A kernel whose signature changed goes into the row of the base's kernel.
    const Renames base_names = RenamedKernels(tables[column], tables[base]);
    for (const SeriesColumn& stored : tables[column].columns) {
      const v1::TimeSeries& series = stored.series;
      const auto renamed = base_names.find(series.name());
      const std::string& name = renamed == base_names.end() ? series.name() : renamed->second;
      const bool is_total = stored.kind() == SeriesKind::kTotal;
      // A broken benchmark has no figures, and is shown in its total's row.
      if (!stored.cells[0].present() && !(broken && is_total)) continue;
      const auto [position, is_new] = positions.emplace(series.method() + name, rows.size());
      if (is_new) {
        rows.push_back({{benchmark, name, series.unit(), std::vector<MatrixCell>(entries.size())},
                        series.higher_is_better(),
                        is_total});
      }
      rows[position->second].row.cells[column] = {.series = series.series(),
                                                  .figures = stored.cells[0]};
    }
  }
  return rows;
}

// Judges one benchmark's rows in one column against the base, and counts the verdicts in `summary`.
void JudgeColumn(const EntryByColumn& entries, std::size_t base, std::size_t column,
                 std::vector<SeriesRow>& rows, MatrixColumn& summary, TotalSeconds& total) {
  const v1::Entry* base_entry = entries[base];
  const v1::Entry* entry = entries[column];
  if (entry == nullptr && base_entry == nullptr) return;
  const bool base_works = base_entry != nullptr && base_entry->broken().empty();
  const bool broken = entry != nullptr && !entry->broken().empty();
  if (broken && (base_works || base_entry == nullptr)) {
    ++summary.counts[v1::VERDICT_BROKEN];
  } else if (entry == nullptr || !base_works) {
    ++summary.missing;
  }
  if (entry == nullptr || base_entry == nullptr) return;
  summary.other_source |= entry->source() != base_entry->source();
  for (SeriesRow& series : rows) {
    const StoredFigures& before = series.row.cells[base].figures;
    MatrixCell& cell = series.row.cells[column];
    cell.judged = JudgeStored(*base_entry, before, *entry, cell.figures, series.higher_is_better);
    if (!series.is_total) {
      if (!broken && base_works && (before.present() || cell.figures.present()))
        ++summary.counts[cell.judged.verdict];
    } else if (cell.judged.ratio != 0) {
      summary.slower_total |= cell.judged.verdict == v1::VERDICT_SLOWER;
      total.base += before.value;
      total.own += cell.figures.value;
    }
  }
}

// Regressions come first, then speed-ups, and then the rest; within each, the largest change.
std::pair<int, double> OrderOfCell(const MatrixCell& cell) {
  const v1::Verdict verdict = cell.judged.verdict;
  const double size = cell.judged.ratio == 0 ? 0 : std::abs(std::log(cell.judged.ratio));
  if (IsRegression(verdict) || verdict == v1::VERDICT_FASTER) return {Rank(verdict), -size};
  return {Rank(v1::VERDICT_FASTER) + 1, -size};
}

}  // namespace

Matrix MakeMatrix(Transaction& transaction, MatrixChoice choice) {
  Matrix matrix{.choice = std::move(choice), .suites = SuiteNames(transaction)};
  MatrixChoice& chosen = matrix.choice;
  if (matrix.suites.empty()) return matrix;
  if (std::ranges::count(matrix.suites, chosen.suite) == 0) chosen.suite = matrix.suites[0];
  std::vector<v1::Entry> entries = LatestEntries(transaction, chosen.suite);
  if (entries.empty()) return matrix;
  const std::map<std::string, std::string> archs = ComparedArchs(entries);
  const auto arch_of = [&](const v1::Entry& entry) { return archs.at(entry.track().arch()); };
  matrix.gpus = Narrow(entries, chosen.gpu, [&](const v1::Entry& entry) {
    return entry.track().gpu().empty() ? arch_of(entry) : entry.track().gpu();
  });
  matrix.drivers = Narrow(entries, chosen.driver, [](const v1::Entry& entry) {
    return entry.driver().empty() ? "unknown" : entry.driver();
  });
  if (matrix.drivers == Strings{"unknown"}) matrix.drivers.clear();

  const bool flags_vary = std::ranges::any_of(
      entries, [&](const v1::Entry& entry) { return entry.flags() != entries[0].flags(); });
  const std::vector<const Axis*> further_axes = FurtherSweptAxes(entries);
  matrix.only_toolkits_vary = !flags_vary && further_axes.empty();
  const auto name_of = [&](const v1::Entry& entry) {
    std::string name = entry.toolkit().empty() ? "unknown" : entry.toolkit();
    if (flags_vary && !entry.flags().empty()) name += " " + entry.flags();
    return name + LabelAlong(further_axes, entry);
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
    const auto own = std::find_if(entries.rbegin(), entries.rend(), [](const v1::Entry& entry) {
      return entry.job() != 0 && entry.variant() == 0;
    });
    chosen.base = own == entries.rend() ? matrix.columns[0].name : name_of(*own);
  }

  // Keyed by the benchmark's name and arch.
  std::map<std::pair<std::string, std::string>, EntryByColumn> benchmarks;
  for (const v1::Entry& entry : entries) {
    EntryByColumn& by_column = benchmarks[{entry.track().benchmark(), arch_of(entry)}];
    by_column.resize(matrix.columns.size());
    by_column[place_of(name_of(entry))] = &entry;
  }
  const std::size_t base = place_of(chosen.base);
  std::vector<TotalSeconds> totals(matrix.columns.size());
  for (const auto& [key, by_column] : benchmarks) {
    std::vector<SeriesRow> rows = LoadRows(transaction, key.first, by_column, base);
    for (std::size_t column = 0; column < matrix.columns.size(); ++column) {
      if (column != base)
        JudgeColumn(by_column, base, column, rows, matrix.columns[column], totals[column]);
    }
    for (SeriesRow& series : rows) matrix.rows.push_back(std::move(series.row));
  }
  for (std::size_t column = 0; column < totals.size(); ++column) {
    if (totals[column].base > 0)
      matrix.columns[column].total_ratio = totals[column].own / totals[column].base;
  }

  if (!chosen.kernel.empty())
    std::erase_if(matrix.rows, [&](const MatrixRow& row) {
      return !NameHas(row.name, chosen.kernel) && !NameHas(row.benchmark, chosen.kernel);
    });
  std::ranges::stable_sort(matrix.rows, {}, [](const MatrixRow& row) {
    return OrderOfCell(std::ranges::min(row.cells, {}, OrderOfCell));
  });
  return matrix;
}

}  // namespace warpwatch
