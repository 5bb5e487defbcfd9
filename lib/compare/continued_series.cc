#include "lib/compare/continued_series.h"

#include <algorithm>
#include <optional>
#include <set>

namespace warpwatch {
namespace {

bool HasKernelAt(const SeriesColumn& column, std::size_t entry) {
  return column.cells[entry].present() && column.kind() == SeriesKind::kKernel;
}

bool HaveAnEntryInCommon(const SeriesColumn& a, const SeriesColumn& b) {
  for (std::size_t i = 0; i < a.cells.size(); ++i) {
    if (a.cells[i].present() && b.cells[i].present()) return true;
  }
  return false;
}

std::vector<SeriesColumn> PartsOf(const SeriesColumn& column) {
  return column.parts.empty() ? std::vector{column} : column.parts;
}

// Moves the results of `other` into `column`, and leaves `other` without cells.
void Absorb(SeriesColumn& other, SeriesColumn& column) {
  column.parts = PartsOf(column);
  std::ranges::move(PartsOf(other), std::back_inserter(column.parts));
  std::optional<std::size_t> newest;
  for (std::size_t i = 0; i < column.cells.size(); ++i) {
    if (other.cells[i].present()) column.cells[i] = other.cells[i];
    if (column.cells[i].present()) newest = i;
  }
  if (newest) column.series = column.SeriesAt(*newest);
  other.cells.clear();
}

void EraseAbsorbed(ResultTable& table) {
  std::erase_if(table.columns, [](const SeriesColumn& column) { return column.cells.empty(); });
}

void JoinEqualNames(ResultTable& table) {
  std::map<Strings, SeriesColumn*> columns;
  for (SeriesColumn& column : table.columns) {
    const v1::TimeSeries& series = column.series;
    SeriesColumn*& same = columns[{series.name(), series.method(), series.unit()}];
    if (same != nullptr) Absorb(*same, column);
    same = &column;
  }
  EraseAbsorbed(table);
}

// Joins the kernels that end at the entry `before` with those that begin at the entry `after`.
void JoinAcross(std::size_t before, std::size_t after, ResultTable& table) {
  std::map<std::string, SeriesColumn*> columns;
  Strings ended;
  Strings begun;
  for (SeriesColumn& column : table.columns) {
    if (column.cells[before].present() == column.cells[after].present()) continue;
    if (column.kind() != SeriesKind::kKernel) continue;
    const bool ends = column.cells[before].present();
    const std::string& name = column.SeriesAt(ends ? before : after).name();
    (ends ? ended : begun).push_back(name);
    columns[name] = &column;
  }
  for (const auto& [old_name, new_name] : MatchSignatures(ended, begun)) {
    SeriesColumn& earlier = *columns.at(old_name);
    SeriesColumn& later = *columns.at(new_name);
    if (!HaveAnEntryInCommon(earlier, later)) Absorb(earlier, later);
  }
  EraseAbsorbed(table);
}

// The kernels that have a result in the one entry of `table`, and none in that of `other`.
Strings KernelsOnlyIn(const ResultTable& table, const ResultTable& other) {
  std::set<std::string> names;
  for (const SeriesColumn& column : table.columns) {
    if (HasKernelAt(column, 0)) names.insert(column.series.name());
  }
  for (const SeriesColumn& column : other.columns) {
    if (HasKernelAt(column, 0)) names.erase(column.series.name());
  }
  return {names.begin(), names.end()};
}

}  // namespace

Renames RenamedKernels(const ResultTable& base, const ResultTable& candidate) {
  return MatchSignatures(KernelsOnlyIn(base, candidate), KernelsOnlyIn(candidate, base));
}

void JoinContinuedSeries(ResultTable& table) {
  if (table.entries.size() < 2) return;
  JoinEqualNames(table);
  std::optional<std::size_t> previous;
  for (std::size_t i = 0; i < table.entries.size(); ++i) {
    const auto has_kernel = [&](const SeriesColumn& column) { return HasKernelAt(column, i); };
    // A broken night has no kernels, and does not end their series.
    if (std::ranges::none_of(table.columns, has_kernel)) continue;
    if (previous) JoinAcross(*previous, i, table);
    previous = i;
  }
}

}  // namespace warpwatch
