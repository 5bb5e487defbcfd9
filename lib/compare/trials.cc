#include "lib/compare/trials.h"

#include <array>

#include "lib/codegen/kernel_name.h"
#include "lib/stats/decision.h"

namespace warpwatch {

std::map<std::string, Trials> FindTrials(const std::map<std::string, KernelSeries>& kernels,
                                         const CodeLookup& code_of) {
  struct Use {
    int specialisations = 0;
    double launches = 0;
  };
  std::map<std::string, std::array<Use, 2>> uses;
  for (const auto& [name, kernel] : kernels) {
    if (!code_of(name).may_be_autotuned) continue;
    for (const int side : {kBaseSide, kCandidateSide}) {
      if (kernel.launched.launches[side].empty()) continue;
      Use& use = uses[SymbolOf(name)][side];
      ++use.specialisations;
      use.launches += Mean(kernel.launched.launches[side]);
    }
  }
  std::map<std::string, Trials> trials;
  for (const auto& [symbol, sides] : uses) {
    const auto [fewer, more] =
        std::minmax(sides[kBaseSide].specialisations, sides[kCandidateSide].specialisations);
    if (fewer > 0 && more > 1 && sides[kBaseSide].launches != sides[kCandidateSide].launches)
      trials[symbol] = fewer == 1 ? Trials::kOnOneSide : Trials::kOnBothSides;
  }
  return trials;
}

}  // namespace warpwatch
