// Timed verdicts from the result files of NVBench and Google Benchmark, for `warpwatch diff`.
#pragma once

#include <string>
#include <vector>

#include "lib/formats/result_file.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

struct ResultFiles {
  std::string label;
  std::vector<ResultFile> files;
};

// Each NVBench file, and each Google Benchmark repetition, counts as a process.
absl::StatusOr<v1::Comparison> CompareResultFiles(const ResultFiles& base,
                                                  const ResultFiles& candidate, double threshold);

// Returns one comparison for each GPU model that both sides have, worst first. If each side has
// only one model, the two are compared even if they differ.
absl::StatusOr<v1::GetReportResponse> CompareResultsByGpu(const ResultFiles& base,
                                                          const ResultFiles& candidate,
                                                          double threshold);

}  // namespace warpwatch
