// Reads the JSON that NVBench and Google Benchmark write. Each file comes from one process.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lib/status/status.h"

namespace warpwatch {

// In order of preference. Two sides are compared by the first statistic that both have.
enum class Statistic { kGpuMedian, kGpuMean, kBatchMean, kCpuMedian, kCpuMean, kRealTime };

// An NVBench state, or a Google Benchmark run.
struct ResultRow {
  // NVBench gives one value for each statistic, and Google Benchmark one for each repetition.
  std::map<Statistic, std::vector<double>> seconds;
  // NVBench's standard deviation within the process, as a fraction; 0 if unknown.
  double noise = 0;
  // The reason why the row has no time, if it has none, and whether that reason is an error.
  std::string gap;
  bool failed = false;
};

enum class BenchmarkTool { kNvbench, kGoogleBenchmark };

std::string NameOf(BenchmarkTool tool);

// The results of one process on one GPU model.
struct ResultFile {
  BenchmarkTool tool = BenchmarkTool::kNvbench;
  // The GPU and the program are empty if the file does not name them.
  std::string gpu;
  std::string program;
  std::map<std::string, ResultRow> rows;
};

// Whether the text has the list of benchmarks that both formats have, anywhere in it.
bool ContainsResults(std::string_view text);

// Returns the results of each GPU model that the file has. Other output of the program may come
// before or after the JSON. If the bytes are in neither format, the error says what is wrong.
absl::StatusOr<std::vector<ResultFile>> ParseResultsByGpu(std::string_view bytes);

// The same for a program that had only one GPU. It is an error if the file has several models.
absl::StatusOr<ResultFile> ParseResultFile(std::string_view bytes);

}  // namespace warpwatch
