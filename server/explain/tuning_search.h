// Finds each kernel's fastest setting in one benchmark, by replay.
#pragma once

#include "server/explain/patches.h"

namespace warpwatch {

struct Winner {
  ChosenSetting chosen;
  // The kernels that were tuned together, since they share its definition.
  KernelRows instances;
  // The time that replay says it saves in each run.
  double seconds = 0;
};

// Adds the benchmark's kernels to `report`. Those that have a winner are TUNING_STATE_UNCONFIRMED.
// No value while results are awaited.
std::optional<std::vector<Winner>> SearchSettings(Lab& lab, const ListedCode& code,
                                                  v1::TunedBenchmark& report);

}  // namespace warpwatch
