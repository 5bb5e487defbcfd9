// Short names for the kernels of one list, such that different kernels never look alike.
#pragma once

#include <map>
#include <set>
#include <string>

namespace warpwatch {

class KernelLabels {
 public:
  // Each item has a name().
  template <class Items>
  explicit KernelLabels(const Items& items) {
    for (const auto& item : items) Add(item.name());
  }
  KernelLabels() = default;

  void Add(const std::string& name);

  // The name without its parameters and, if it is long, its middle. A part in which it differs from
  // another name in the list is kept.
  std::string Of(const std::string& name) const;

 private:
  // The full names, keyed by their shortest label.
  std::map<std::string, std::set<std::string>> names_;
};

}  // namespace warpwatch
