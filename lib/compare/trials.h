// Finds the kernels whose launches include an autotuner's trials. An autotuner that caches nothing
// repeats them in every process, and Inductor starts one only if a kernel has too many registers.
#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

// One kernel's launches in an average process of each of two sides that ran the same program.
struct KernelUse {
  std::string name;
  // False for a library's kernel, with which an autotuner may flush the cache.
  bool may_be_autotuned = false;
  std::array<double, 2> launches = {};
  std::array<double, 2> seconds = {};
};

class Trials {
 public:
  Trials() = default;
  explicit Trials(const std::vector<KernelUse>& kernels);

  bool empty() const { return symbols_.empty(); }

  // Whether the trials could account for this ratio of a kernel's times in whole runs, or could
  // hide a change. They run with cold caches, unlike the program's own launches.
  bool BlurKernel(const std::string& name, double ratio, double threshold) const;

  // Empty unless the trials could be half of the change in the total, or could hide one.
  std::string WhyTotalIsBlurred(const v1::Timing& total, double threshold) const;

 private:
  // The symbols with several specialisations that the sides launched unequally often.
  std::set<std::string> symbols_;
  struct Surplus {
    // As a fraction of the launches of the side that has fewer.
    double launches = 0;
    // The sides may have run different things under this name.
    bool may_be_other_work = false;
  };
  // By the name of a kernel that both sides launched, and that may have had a part in the trials.
  std::map<std::string, Surplus> surpluses_;
  // About the most that the surplus launches can have taken in a process.
  double surplus_seconds_ = 0;
};

// Says why a row that the trials blur is inconclusive.
void NoteTrials(v1::KernelComparison& row);

}  // namespace warpwatch
