// Finds what a run's replays say of each kernel, for the two sides of a comparison.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lib/compare/obstacles.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// One launch, replayed with both the host's build and another. The pointers refer to the run.
struct PairedLaunch {
  // The position of its process in the run.
  int process = 0;
  const v1::ReplayedLaunch* launch = nullptr;
  // The guide's sample of its kernel and shape.
  const v1::Sample* sample = nullptr;
  const v1::ReplayedBuild* host = nullptr;
  const v1::ReplayedBuild* other = nullptr;
};

struct KernelReplays {
  // An index into RunResult.kernel_names.
  std::uint32_t kernel = 0;
  // Its time in the guide, and its number of shapes there.
  double guide_ns = 0;
  int shapes = 0;
  std::vector<PairedLaunch> launches;
  // What the worker met with. Some launches may have been replayed all the same.
  std::optional<Obstacle> obstacle;
};

// The host's variant, or no value if the run has no guide.
std::optional<std::uint32_t> HostOf(const v1::RunResult& run);

// Has every kernel that the guide launched. `name_of` is as in TimedVariant, for the host.
std::map<std::string, KernelReplays> PairLaunches(
    const v1::RunResult& run, std::uint32_t other_variant,
    const std::function<std::string(const std::string&)>& name_of);

}  // namespace warpwatch
