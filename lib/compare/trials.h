// Finds the kernels whose launches include an autotuner's trials. An autotuner that caches nothing
// repeats them in every process, and Inductor starts one only if a kernel has too many registers.
#pragma once

#include <map>
#include <string>

#include "lib/compare/timing.h"

namespace warpwatch {

enum class Trials { kOnOneSide, kOnBothSides };

// By symbol. Trials show as several specialisations that the sides launched unequally often,
// although they ran the same program.
std::map<std::string, Trials> FindTrials(const std::map<std::string, KernelSeries>& kernels,
                                         const CodeLookup& code_of);

}  // namespace warpwatch
