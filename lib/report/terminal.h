// Renders comparisons as tables for a terminal.
#pragma once

#include <string>

#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

struct TerminalOptions {
  bool coloured = false;
  // If set, nothing is condensed.
  bool all = false;
  // False for a caller that prints the headline itself.
  bool with_headline = true;
};

// One section for each pair of variants, arch and GPU model, with the kernels of all its benchmarks
// in one table, worst first; and then the headline. A candidate with many kernels is condensed.
std::string RenderComparisons(const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons,
                              const TerminalOptions& options);

}  // namespace warpwatch
