// Finds where, and by how much, the outputs of two launches differ.
#pragma once

#include "worker/replayer/checkpoint.h"

namespace warpwatch {

// What one launch left in memory.
struct Output {
  Changes changes;
  ChunkCopies contents;
};

// Gives one report for each argument or global whose memory differs. Throws ReplayError.
std::vector<DifferenceReport> FindDifferences(const Output& actual, const Output& expected,
                                              const Checkpoint& checkpoint, const Reach& reach);

// Whether the difference is no more than floating-point rounding could explain.
bool IsRounding(const DifferenceReport& difference);

}  // namespace warpwatch
