// What an investigation says of a kernel's instructions and source lines.
#pragma once

#include "server/explain/lab.h"

namespace warpwatch {

// Only this many of an inquiry's subjects are listed.
inline constexpr int kMaxListedKernels = 20;

// The inquiry's two sides, built again with -lineinfo and with their kernels listed.
class ListedCode {
 public:
  // It lists nothing.
  ListedCode() = default;
  // Asks the lab for both builds.
  explicit ListedCode(Lab& lab);

  // Adds the diffs, the preprocessed sources, and findings that name the lines where local memory
  // or FP64 appeared. The lab must have no wanted steps left.
  void AddTo(v1::Explanation& explanation) const;

  bool is_awaited() const {
    return !base_name_of_.empty() && std::ranges::count(sides_, nullptr) > 0;
  }
  // Null if the kernel is not listed on that side. `name` is the candidate's.
  const v1::KernelListing* ListingOf(int side, const std::string& name) const;
  // A line of the kernel's definition in the candidate, such as "solver.cu:42". Empty if unknown.
  std::string PlaceOf(const std::string& name) const;

 private:
  std::array<const Result*, 2> sides_{};
  // Each listed kernel's name in the base, which differs if its signature changed.
  std::map<std::string, std::string> base_name_of_;
};

}  // namespace warpwatch
