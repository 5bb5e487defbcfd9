// Searches series as if their results were imported one day after another, without a database.
#pragma once

#include <set>

#include "server/history/import_search.h"

namespace warpwatch {

// A regression is known by the position of its first bad result.
struct ImportedInTurn {
  // Those that hold after the last import, whether or not they have recovered.
  std::set<std::int64_t> standing;
  std::set<std::int64_t> ever_raised;
};

// All series have the same length.
inline ImportedInTurn ImportInTurn(const std::vector<std::vector<double>>& series) {
  const auto load = [&](std::vector<v1::Entry> window) {
    ResultTable table{std::move(window)};
    for (const std::vector<double>& values : series) {
      SeriesColumn& column = table.columns.emplace_back();
      column.series.set_series(std::ssize(table.columns));
      for (const v1::Entry& entry : table.entries)
        column.cells.push_back({.value = static_cast<float>(values.at(entry.entry()))});
    }
    return table;
  };
  ImportedInTurn found;
  std::vector<v1::Entry> entries;
  std::vector<FiledSuspect> suspects;
  for (std::int64_t day = 0; day < std::ssize(series.at(0)); ++day) {
    v1::Entry& entry = entries.emplace_back();
    entry.set_entry(day);
    entry.mutable_time()->set_seconds(day);
    entry.mutable_track()->set_threshold(0.01);
    suspects = SearchImports(entries, load, StageOf(day), std::move(suspects)).suspects;
    found.standing.clear();
    for (const FiledSuspect& filed : suspects) found.standing.insert(filed.suspect.bad_entry());
    found.ever_raised.insert(found.standing.begin(), found.standing.end());
  }
  return found;
}

}  // namespace warpwatch
