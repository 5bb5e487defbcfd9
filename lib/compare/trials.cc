#include "lib/compare/trials.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lib/codegen/kernel_name.h"
#include "lib/stats/decision.h"

namespace warpwatch {

Trials FindTrials(const std::map<std::string, KernelSeries>& kernels, const CodeLookup& code_of) {
  struct Use {
    std::array<int, 2> specialisations = {};
    std::array<double, 2> launches = {};
    double longest_ns = 0;
    bool may_be_autotuned = false;
  };
  std::map<std::string, Use> uses;
  for (const auto& [name, kernel] : kernels) {
    const KnownCode code = code_of(name);
    if (!code.may_be_autotuned && !code.is_beyond_reach) continue;
    Use& use = uses[SymbolOf(name)];
    use.may_be_autotuned |= code.may_be_autotuned;
    for (const int side : {kBaseSide, kCandidateSide}) {
      const double launches = Mean(kernel.launched.launches[side]);
      if (launches == 0) continue;
      ++use.specialisations[side];
      use.launches[side] += launches;
      use.longest_ns = std::max(use.longest_ns, Mean(kernel.launched.values[side]) / launches);
    }
  }
  Trials trials;
  for (const auto& [symbol, use] : uses) {
    const double surplus = std::abs(use.launches[kBaseSide] - use.launches[kCandidateSide]);
    const auto [fewer, more] = std::ranges::minmax(use.specialisations);
    if (use.may_be_autotuned) {
      if (surplus == 0 || fewer == 0 || more == 1) continue;
      trials.symbols.insert(symbol);
      if (fewer == 1) trials.one_sided.insert(symbol);
    }
    trials.surplus_ns += surplus * use.longest_ns;
  }
  return trials;
}

}  // namespace warpwatch
