#include "lib/compare/kernel_index.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <functional>
#include <tuple>
#include <vector>

#include "lib/codegen/kernel_name.h"

namespace warpwatch {
namespace {

bool AreCopies(const v1::CompiledKernel* a, const v1::CompiledKernel* b) {
  return a->mangled_name() == b->mangled_name() && a->code_digest() == b->code_digest() &&
         !FiguresDiffer(a->resources(), b->resources());
}

auto HeavinessOf(const v1::CompiledKernel* kernel) {
  const v1::Resources& used = kernel->resources();
  return std::tuple(used.stack_bytes(), used.spill_store_bytes(), used.registers(),
                    used.shared_bytes(), used.code_bytes(), kernel->code_digest());
}

}  // namespace

bool FiguresDiffer(const v1::Resources& a, const v1::Resources& b) {
  return (a.has_registers() && b.has_registers() && a.registers() != b.registers()) ||
         (a.has_stack_bytes() && b.has_stack_bytes() && a.stack_bytes() != b.stack_bytes()) ||
         (a.has_shared_bytes() && b.has_shared_bytes() && a.shared_bytes() != b.shared_bytes()) ||
         (a.has_spill_store_bytes() && b.has_spill_store_bytes() &&
          (a.spill_store_bytes() != b.spill_store_bytes() ||
           a.spill_load_bytes() != b.spill_load_bytes()));
}

KernelIndex::KernelIndex(const v1::BuildResult& build, const std::set<std::string>& ambiguous) {
  // The distinct kernels of each name and file.
  std::map<std::pair<std::string, std::string>, std::vector<const v1::CompiledKernel*>> groups;
  for (const v1::CompiledKernel& kernel : build.kernels()) {
    const std::string name = ReadableName(kernel.mangled_name());
    auto& group = groups[{name, ambiguous.contains(name) ? kernel.source() : ""}];
    if (std::ranges::none_of(group, std::bind_front(AreCopies, &kernel))) group.push_back(&kernel);
  }
  for (auto& [key, group] : groups) {
    const auto& [readable, file] = key;
    // A parallel build has no fixed order, so the numbers follow from the kernels themselves.
    std::ranges::sort(group, std::greater(), HeavinessOf);
    for (std::size_t i = 0; i < group.size(); ++i) {
      const std::string place = i == 0 ? file : fmt::format("{} #{}", file, i + 1);
      const std::string name =
          ambiguous.contains(readable) ? fmt::format("{} [{}]", readable, place) : readable;
      kernels_.emplace(name, group[i]);
      names_of_mangled_[group[i]->mangled_name()].insert(name);
    }
  }
}

std::set<std::string> KernelIndex::AmbiguousNames(const v1::BuildResult& build) {
  std::map<std::string, const v1::CompiledKernel*> first;
  std::set<std::string> ambiguous;
  for (const v1::CompiledKernel& kernel : build.kernels()) {
    const std::string name = ReadableName(kernel.mangled_name());
    first.emplace(name, &kernel);
    if (!AreCopies(first.at(name), &kernel)) ambiguous.insert(name);
  }
  return ambiguous;
}

KernelIndex KernelIndex::NamedLike(const KernelIndex& base) && {
  // Captures the unqualified name of a CUB or Thrust template, such as "DeviceReduceKernel".
  static const LazyRE2 kLibraryKernel = {R"(^(?:void )?(?:cub|thrust)::(?:\w+::)*(\w+)<)"};
  // The library kernels that `index` has and `other` lacks, grouped by unqualified name.
  const auto unmatched = [](const KernelIndex& index, const KernelIndex& other) {
    std::map<std::string, std::vector<std::string>> names;
    for (const auto& [name, kernel] : index.kernels_) {
      std::string unqualified;
      if (!other.kernels_.contains(name) && RE2::PartialMatch(name, *kLibraryKernel, &unqualified))
        names[unqualified].push_back(name);
    }
    return names;
  };
  auto base_names = unmatched(base, *this);
  for (const auto& [unqualified, own_names] : unmatched(*this, base)) {
    // Thrust launches all its algorithms through _kernel_agent, so several instances of that kernel
    // cannot be paired up.
    if (base_names[unqualified].size() != own_names.size() ||
        (own_names.size() > 1 && unqualified.starts_with('_')))
      continue;
    for (std::size_t i = 0; i < own_names.size(); ++i) {
      const std::string& name = base_names[unqualified][i];
      kernels_[name] = kernels_.extract(own_names[i]).mapped();
      for (auto& [mangled, names] : names_of_mangled_) {
        if (names.erase(own_names[i]) > 0) names.insert(name);
      }
    }
  }
  return std::move(*this);
}

const v1::CompiledKernel* KernelIndex::Find(const std::string& name) const {
  const auto found = kernels_.find(name);
  return found == kernels_.end() ? nullptr : found->second;
}

std::string KernelIndex::NameOf(const std::string& mangled) const {
  const auto names = names_of_mangled_.find(mangled);
  const bool unique = names != names_of_mangled_.end() && names->second.size() == 1;
  return unique ? *names->second.begin() : ReadableName(mangled);
}

}  // namespace warpwatch
