// The history's results in memory.
#pragma once

#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "lib/history/series_kind.h"
#include "warpwatch/v1/history.pb.h"

namespace warpwatch {

// v1::Figures in a compact form, since millions may be loaded. An unknown figure is NaN.
struct StoredFigures {
  float value = NAN;
  float error = NAN;
  float launches = NAN;
  float registers = NAN;
  float stack_bytes = NAN;
  float spill_store_bytes = NAN;
  float occupancy = NAN;
  v1::CodeOrigin origin = v1::CODE_ORIGIN_UNSPECIFIED;
  // Null unless this one benchmark of an imported file failed.
  std::shared_ptr<const std::string> broken;

  bool present() const {
    return !std::isnan(value) || !std::isnan(registers) || !std::isnan(stack_bytes) ||
           !std::isnan(spill_store_bytes);
  }
  // A total or a metric has no launch count, and counts as one launch.
  double launches_or_one() const { return std::isnan(launches) ? 1 : launches; }
  v1::Figures ToFigures() const;
};

// Why the result is missing, if its entry or its own benchmark failed. Otherwise it is empty.
const std::string& WhyBroken(const v1::Entry& entry, const StoredFigures& result);
const std::string& WhyBroken(const v1::Point& point);

struct SeriesColumn {
  // Its track and points are not filled in.
  v1::TimeSeries series;
  // One for each of the table's entries.
  std::vector<StoredFigures> cells;
  // If the kernel's signature or arch changed, its results are stored in several series. These are
  // their columns, and `series` is the newest of them. Otherwise it is empty.
  std::vector<SeriesColumn> parts;

  SeriesKind kind() const { return KindOfMethod(series.method()); }
  // The stored series that holds the result of the entry at this position.
  const v1::TimeSeries& SeriesAt(std::size_t entry) const;
  // Each stored series of the column.
  std::vector<const v1::TimeSeries*> StoredSeries() const;
};

// The results of one benchmark, GPU model and lane, with a row for each entry and a column for each
// series.
struct ResultTable {
  std::vector<v1::Entry> entries;
  std::vector<SeriesColumn> columns;

  // The table must have an entry of that number.
  const v1::Entry& EntryById(std::int64_t number) const;
};

}  // namespace warpwatch
