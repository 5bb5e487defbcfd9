#include "lib/compare/trials.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"

namespace warpwatch {

Trials::Trials(const std::vector<KernelUse>& kernels) {
  struct SymbolUse {
    std::array<int, 2> specialisations = {};
    std::array<double, 2> launches = {};
    double longest_seconds = 0;
    bool may_be_autotuned = false;
  };
  std::map<std::string, SymbolUse> uses;
  for (const KernelUse& kernel : kernels) {
    SymbolUse& use = uses[SymbolOf(kernel.name)];
    use.may_be_autotuned |= kernel.may_be_autotuned;
    for (const int side : {0, 1}) {
      if (kernel.launches[side] == 0) continue;
      ++use.specialisations[side];
      use.launches[side] += kernel.launches[side];
      use.longest_seconds =
          std::max(use.longest_seconds, kernel.seconds[side] / kernel.launches[side]);
    }
  }
  for (const auto& [symbol, use] : uses) {
    const double surplus = std::abs(use.launches[0] - use.launches[1]);
    const auto [fewer, more] = std::ranges::minmax(use.specialisations);
    if (use.may_be_autotuned) {
      if (surplus == 0 || fewer == 0 || more == 1) continue;
      symbols_.insert(symbol);
    }
    surplus_seconds_ += surplus * use.longest_seconds;
  }
  if (empty()) return;
  for (const KernelUse& kernel : kernels) {
    const std::string symbol = SymbolOf(kernel.name);
    const SymbolUse& use = uses.at(symbol);
    const auto [fewer, more] = std::ranges::minmax(kernel.launches);
    if (fewer == 0 || (use.may_be_autotuned && !symbols_.contains(symbol))) continue;
    surpluses_[kernel.name] = {
        .launches = more / fewer - 1,
        .may_be_other_work =
            !use.may_be_autotuned || use.specialisations[0] != use.specialisations[1]};
  }
}

bool Trials::BlurKernel(const std::string& name, double ratio, double threshold) const {
  const auto found = surpluses_.find(name);
  if (found == surpluses_.end() || found->second.launches <= threshold) return false;
  const double change = std::max(ratio, 1 / ratio) - 1;
  return found->second.may_be_other_work || found->second.launches > change / 2;
}

std::string Trials::WhyTotalIsBlurred(const v1::Timing& total, double threshold) const {
  if (empty() || !total.has_ratio()) return "";
  const double share = surplus_seconds_ / total.base_seconds();
  if (share <= std::max(threshold, std::abs(total.ratio() - 1) / 2)) return "";
  return fmt::format("it seems to include an autotuner's trials of {}",
                     ShortName(*symbols_.begin()));
}

void NoteTrials(v1::KernelComparison& row) {
  AddFinding(row, FindingKind::kOtherWork, "its launches seem to include an autotuner's trials");
}

}  // namespace warpwatch
