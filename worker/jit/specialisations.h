// Names the specialisations that share a symbol, so that each has one name in all processes and
// variants of a run.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "lib/text/text.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

class Specialisations {
 public:
  // `kernels` are those that one process launched, in the order of their first launches, and their
  // names are symbols. Returns their new names.
  //
  // A kernel takes the name of one with the same code, or else with the same PTX. Failing that, it
  // takes the first name that its variant has not used.
  Strings Name(std::uint32_t variant, const std::vector<v1::CompiledKernel>& kernels);

 private:
  // The kernel that has one name, in each variant.
  using Namesakes = std::map<std::uint32_t, v1::CompiledKernel>;

  // By symbol, and then by number.
  std::map<std::string, std::vector<Namesakes>> named_;
};

}  // namespace warpwatch
