// What an investigation says of a kernel's instructions and source lines.
#pragma once

#include "server/explain/lab.h"

namespace warpwatch {

// The inquiry's two sides, built again with -lineinfo and with their kernels listed.
class ListedCode {
 public:
  // Asks the lab for both builds.
  explicit ListedCode(Lab& lab);

  // Adds the diffs, and findings that name the lines where local memory or FP64 appeared. The lab
  // must have no wanted steps left.
  void AddTo(v1::Explanation& explanation) const;

 private:
  std::array<const Result*, 2> sides_{};
  // Each listed kernel's name in the base, which differs if its signature changed.
  std::map<std::string, std::string> base_name_of_;
};

}  // namespace warpwatch
