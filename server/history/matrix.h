// Kernels × toolkits or lanes, from the newest stored results. Each column is the comparison that
// CompareHistory gives for its request.
#pragma once

#include "server/history/impact.h"
#include "server/history/safety.h"

namespace warpwatch {

struct MatrixChoice {
  // Its suite and filters apply. An empty suite means the first.
  v1::CompareHistoryRequest filter;
  // If this has no value, the columns are toolkits, unless there is only one.
  std::optional<bool> by_lane;
  // A column's name or a shorter version, or empty for a sweep's own base.
  std::string base;
  std::string kernel;
};

struct MatrixCell {
  // The series' number, or 0 if the cell has no result.
  std::int64_t series = 0;
  StoredFigures figures;
  // Its verdict is unspecified if it was not compared with the base.
  v1::KernelComparison judged;
  bool broken = false;
};

struct MatrixRow {
  // The entry that the row is about: the base's, if it has one.
  const v1::Entry* entry = nullptr;
  std::string name;
  std::string unit;
  // One for each column.
  std::vector<MatrixCell> cells;
};

struct MatrixColumn {
  std::string name;
  // That of its newest result.
  google::protobuf::Timestamp time;
  // The remaining fields are not set for the base.
  v1::CompareHistoryRequest request;
  std::string headline;
  Safety safety;
  // Its GPU time over the base's, summed over the benchmarks that both have; 0 if there are none.
  double total_ratio = 0;
};

// What the filters may be set to.
struct MatrixOptions {
  Strings suites, sweeps, gpus, drivers;
};

struct Matrix {
  // With its defaults filled in.
  MatrixChoice choice;
  MatrixOptions options;
  // NOT_FOUND if the choice names something that the history lacks.
  absl::Status error;
  std::vector<MatrixColumn> columns;
  Strings notes;
  // Worst first.
  std::vector<MatrixRow> rows;
  // The rows point to these. They are keyed by number.
  std::map<std::int64_t, v1::Entry> entries;
};

// It has no suites if there is no history.
Matrix MakeMatrix(Transaction& transaction, MatrixChoice choice, absl::Time now);

}  // namespace warpwatch
