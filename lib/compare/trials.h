// Finds the kernels whose launches include an autotuner's trials. An autotuner that caches nothing
// repeats them in every process, and Inductor starts one only if a kernel has too many registers.
#pragma once

#include <array>
#include <set>
#include <string>
#include <vector>

#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

// One kernel's launches in an average process of each of two sides that ran the same program.
struct KernelUse {
  std::string name;
  // False for a kernel that only accompanies trials, as one that flushes the cache does.
  bool may_be_autotuned = false;
  std::array<double, 2> launches = {};
  std::array<double, 2> seconds = {};
};

class Trials {
 public:
  Trials() = default;
  explicit Trials(const std::vector<KernelUse>& kernels);

  bool empty() const { return symbols_.empty(); }

  // Whether only one side has trials of the kernel. They run with cold caches, so the sides' times
  // are not comparable.
  bool AreOneSided(const std::string& kernel) const;

  // Empty unless the trials could be half of the change in the total, or could hide one.
  std::string WhyTotalIsBlurred(const v1::Timing& total, double threshold) const;

 private:
  // The symbols with several specialisations that the sides launched unequally often.
  std::set<std::string> symbols_;
  // Those of which one side launched only one specialisation.
  std::set<std::string> one_sided_;
  // About the most that the surplus launches can have taken in a process.
  double surplus_seconds_ = 0;
};

}  // namespace warpwatch
