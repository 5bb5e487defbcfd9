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

  // The name without its parameters, unless it is overloaded. If it is wider than `max_width`, the
  // template arguments in which the list's instances of its template agree are left out.
  std::string Of(const std::string& name, std::size_t max_width = kMaxWidth) const;

 private:
  static constexpr std::size_t kMaxWidth = 90;

  // The full names, keyed by their template's name and then by their short names.
  std::map<std::string, std::map<std::string, std::set<std::string>>> templates_;
  // Keyed by short name, and filled for one template at a time.
  mutable std::map<std::string, std::string> abbreviations_;
};

// "ns::scan" for "void ns::scan<int, 4>(int*)", and for "ns::scan(int*)".
std::string TemplateName(const std::string& kernel);

}  // namespace warpwatch
