// The stopping rule: the order and number of a run's processes. In a round, each variant runs once
// whole. In a round of replay, one process times all variants.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Rounds alternate between forward and reverse order, so that a steady drift affects all variants
// equally.
std::vector<int> OrderOfRound(int rounds_done, int variants);

// `builds` has the build of each of the run's variants, in the same order.
bool WantsAnotherRound(const v1::RunSpec& spec, const v1::RunResult& run,
                       std::span<const v1::BuildResult> builds, int rounds_done,
                       double spent_seconds);

// The kernels to time in another round of replay, as indices into RunResult.kernel_names. There
// must have been one round.
std::set<std::uint32_t> KernelsToReplayAgain(const v1::RunSpec& spec, const v1::RunResult& run,
                                             std::span<const v1::BuildResult> builds,
                                             int replays_done, double spent_seconds);

}  // namespace warpwatch
