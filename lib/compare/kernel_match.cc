#include "lib/compare/kernel_match.h"

#include <algorithm>

#include "lib/compare/sides.h"

namespace warpwatch {
namespace {

std::set<std::string> AmbiguousInEither(const Evidence& base, const Evidence& candidate) {
  std::set<std::string> names = KernelIndex::AmbiguousNames(*base.build);
  names.merge(KernelIndex::AmbiguousNames(*candidate.build));
  return names;
}

// The names of one side's kernels.
struct SideNames {
  SideNames(const Evidence& evidence, const KernelIndex& index) {
    for (const std::string& mangled : LaunchedBy(evidence)) launched.insert(index.NameOf(mangled));
    all = launched;
    for (const auto& [name, kernel] : index.kernels()) all.insert(name);
  }

  void Erase(const std::string& name) {
    all.erase(name);
    launched.erase(name);
  }

  std::set<std::string> all;
  std::set<std::string> launched;
};

Strings MissingFrom(const SideNames& side, const std::set<std::string>& names) {
  Strings missing;
  std::ranges::set_difference(names, side.all, std::back_inserter(missing));
  return missing;
}

}  // namespace

KernelMatch::KernelMatch(const Evidence& base, const Evidence& candidate,
                         const v1::Benchmark& benchmark)
    : KernelMatch(base, candidate, benchmark, AmbiguousInEither(base, candidate)) {}

KernelMatch::KernelMatch(const Evidence& base, const Evidence& candidate,
                         const v1::Benchmark& benchmark, const std::set<std::string>& ambiguous)
    : sides_{&base, &candidate},
      benchmark_(benchmark),
      base_(*base.build, ambiguous),
      candidate_(KernelIndex(*candidate.build, ambiguous).NamedLike(base_)) {
  MatchChangedSignatures();
}

void KernelMatch::MatchChangedSignatures() {
  SideNames base(*sides_[kBaseSide], base_);
  SideNames candidate(*sides_[kCandidateSide], candidate_);
  names_ = base.all;
  names_.insert(candidate.all.begin(), candidate.all.end());
  // Where all the kernels together are ambiguous, those that were launched may not be.
  for (const auto among : {&SideNames::all, &SideNames::launched}) {
    const Renames found =
        MatchSignatures(MissingFrom(candidate, base.*among), MissingFrom(base, candidate.*among));
    for (const auto& [old_name, new_name] : found) {
      renames_[old_name] = new_name;
      base_names_[new_name] = old_name;
      names_.erase(old_name);
      base.Erase(old_name);
      candidate.Erase(new_name);
    }
  }
}

const v1::CompiledKernel* KernelMatch::Find(int side, const std::string& name) const {
  return side == kBaseSide ? base_.Find(BaseNameOf(name)) : candidate_.Find(name);
}

std::string KernelMatch::NameOf(int side, const std::string& mangled) const {
  if (side == kCandidateSide) return candidate_.NameOf(mangled);
  std::string name = base_.NameOf(mangled);
  if (const auto renamed = renames_.find(name); renamed != renames_.end()) return renamed->second;
  return name;
}

std::string KernelMatch::BaseNameOf(const std::string& name) const {
  const auto found = base_names_.find(name);
  return found == base_names_.end() ? name : found->second;
}

bool KernelMatch::IsIncluded(const std::string& name) const {
  const auto is_in_a_name = [&](const std::string& part) {
    return name.find(part) != std::string::npos || BaseNameOf(name).find(part) != std::string::npos;
  };
  return (benchmark_.include_kernels().empty() ||
          std::ranges::any_of(benchmark_.include_kernels(), is_in_a_name)) &&
         std::ranges::none_of(benchmark_.exclude_kernels(), is_in_a_name);
}

TimedVariant KernelMatch::Timed(int side) const {
  const Evidence& evidence = *sides_[side];
  const bool timed = evidence.side.state() == v1::SIDE_STATE_TIMED;
  const auto name_of = [this, side](const std::string& mangled) {
    std::string name = NameOf(side, mangled);
    return IsIncluded(name) ? name : "";
  };
  return {timed ? evidence.run : nullptr, evidence.index, name_of};
}

}  // namespace warpwatch
