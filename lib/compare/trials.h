// Finds the kernels whose launches include an autotuner's trials. An autotuner that caches nothing
// repeats them in every process, and Inductor starts one only if a kernel has too many registers.
#pragma once

#include <map>
#include <set>
#include <string>

#include "lib/compare/timing.h"

namespace warpwatch {

struct Trials {
  // The symbols with several specialisations that the sides launched unequally often, although they
  // ran the same program.
  std::set<std::string> symbols;
  // Those of which one side launched only one specialisation.
  std::set<std::string> one_sided;
  // About the most that the surplus launches can have taken in a process. It includes those of
  // library kernels, with which an autotuner flushes the cache.
  double surplus_ns = 0;
};

Trials FindTrials(const std::map<std::string, KernelSeries>& kernels, const CodeLookup& code_of);

}  // namespace warpwatch
