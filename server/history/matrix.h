// Kernels × toolkits, from the newest stored results.
#pragma once

#include "server/history/past.h"

namespace warpwatch {

// The first four are narrowed to one each: what is asked for if there is such, else the newest's.
struct MatrixChoice {
  std::string suite;
  std::string gpu;
  std::string driver;
  std::string base;
  std::string kernel;
};

struct MatrixCell {
  // 0: there is no result.
  std::int64_t series = 0;
  PastVerdict judged;
  Cell figures;
};

struct MatrixRow {
  std::string benchmark;
  std::string name;
  std::string unit;
  // In step with the columns.
  std::vector<MatrixCell> cells;
};

struct MatrixColumn {
  // A toolkit, with its flags if those vary.
  std::string name;
  google::protobuf::Timestamp time;
  std::map<v1::Verdict, int> counts;
  // Of all benchmarks' total GPU time that both it and the base have; 0 if there is none.
  double total_ratio = 0;
  // Benchmarks that only it or the base has, or that the base fails.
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
  // Worst first.
  std::vector<MatrixRow> rows;
};

// It has no columns if there is no history.
Matrix MakeMatrix(Transaction& transaction, MatrixChoice choice);

}  // namespace warpwatch
