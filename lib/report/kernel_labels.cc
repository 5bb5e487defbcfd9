#include "lib/report/kernel_labels.h"

#include <algorithm>

#include "lib/codegen/kernel_name.h"
#include "lib/report/table.h"

namespace warpwatch {
namespace {

std::string ShortestLabel(const std::string& name) {
  constexpr std::size_t kMaxLabelWidth = 90;
  return Elide(ShortName(name), kMaxLabelWidth);
}

}  // namespace

void KernelLabels::Add(const std::string& name) { names_[ShortestLabel(name)].insert(name); }

std::string KernelLabels::Of(const std::string& name) const {
  std::string shortest = ShortestLabel(name);
  const auto alike = names_.find(shortest);
  if (alike == names_.end() || alike->second.size() < 2) return shortest;
  const std::string whole = ShortName(name);
  const bool is_overloaded = std::ranges::count(alike->second, whole, ShortName) > 1;
  return is_overloaded ? name : whole;
}

}  // namespace warpwatch
