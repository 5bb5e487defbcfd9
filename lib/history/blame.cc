#include "lib/history/blame.h"

#include <algorithm>

namespace warpwatch {
namespace {

constexpr BlameInfo kBlames[] = {
    {Blame::kUnconfirmed, "", ""},
    {Blame::kCode, "code", "side by side, the new build is worse than the old"},
    {Blame::kDriver, "driver", "the same build is worse with the new driver"},
    {Blame::kEnvironment, "environment",
     "the environment's packages changed, and the old code is as bad with the new ones"},
    {Blame::kGpu, "gpu",
     "the old build is now as bad on that GPU, and not on another of its model"},
    {Blame::kMachine, "machine", "the old build is now as bad, so the code is not to blame"},
};

}  // namespace

const BlameInfo& InfoOf(Blame blame) {
  return *std::ranges::find(kBlames, blame, &BlameInfo::blame);
}

Blame ParseBlame(std::string_view name) {
  const auto* info = std::ranges::find(kBlames, name, &BlameInfo::name);
  return info == std::end(kBlames) ? Blame::kUnconfirmed : info->blame;
}

}  // namespace warpwatch
