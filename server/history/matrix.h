// Kernels × toolkits, from the newest stored results.
#pragma once

#include "lib/compare/stored.h"
#include "server/history/past.h"

namespace warpwatch {

// What the matrix shows. A suite, GPU, driver or base that the history lacks is replaced by a
// default.
struct MatrixChoice {
  std::string suite;
  std::string gpu;
  std::string driver;
  std::string base;
  std::string kernel;
};

struct MatrixCell {
  // The series' number, or 0 if the cell has no result.
  std::int64_t series = 0;
  StoredVerdict judged;
  StoredFigures figures;
};

struct MatrixRow {
  std::string benchmark;
  std::string name;
  std::string unit;
  // One for each column.
  std::vector<MatrixCell> cells;
};

struct MatrixColumn {
  // A toolkit, with its flags and host compiler if those vary.
  std::string name;
  google::protobuf::Timestamp time;
  std::map<v1::Verdict, int> counts;
  // Its GPU time over the base's, summed over the benchmarks that both have; 0 if there are none.
  double total_ratio = 0;
  // The number of benchmarks that only this column or the base has, or that are broken in the base.
  int missing = 0;
  // Whether any benchmark is slower as a whole.
  bool slower_total = false;
  // Whether any of its results is from other source than the base's.
  bool other_source = false;
};

struct Matrix {
  MatrixChoice choice;
  Strings suites, gpus, drivers;
  std::vector<MatrixColumn> columns;
  // False if the columns also differ in their flags or host compiler.
  bool only_toolkits_vary = true;
  // Worst first.
  std::vector<MatrixRow> rows;
};

// It has no columns if there is no history.
Matrix MakeMatrix(Transaction& transaction, MatrixChoice choice);

}  // namespace warpwatch
