#include "lib/compare/replayed_launches.h"

#include <algorithm>
#include <utility>

namespace warpwatch {
namespace {

const v1::ReplayedBuild* FindBuild(const v1::ReplayedLaunch& launch, std::uint32_t variant) {
  const auto found = std::ranges::find(launch.builds(), variant, &v1::ReplayedBuild::variant);
  return found == launch.builds().end() ? nullptr : &*found;
}

}  // namespace

std::optional<std::uint32_t> HostOf(const v1::RunResult& run) {
  if (!run.has_guide() || std::cmp_greater_equal(run.guide(), run.processes_size()))
    return std::nullopt;
  return run.processes(static_cast<int>(run.guide())).variant();
}

std::map<std::string, KernelReplays> PairLaunches(
    const v1::RunResult& run, std::uint32_t other_variant,
    const std::function<std::string(const std::string&)>& name_of) {
  std::map<std::string, KernelReplays> kernels;
  if (!HostOf(run)) return kernels;
  const v1::ProcessRecord& guide = run.processes(static_cast<int>(run.guide()));
  // By index in the run's names. Kernels that the comparison leaves out are absent.
  std::map<std::uint32_t, KernelReplays*> by_index;
  for (const v1::Sample& sample : guide.samples()) {
    if (!by_index.contains(sample.kernel())) {
      if (std::cmp_greater_equal(sample.kernel(), run.kernel_names_size())) continue;
      const std::string name = name_of(run.kernel_names(static_cast<int>(sample.kernel())));
      if (name.empty()) continue;
      if (kernels.contains(name)) kernels[name].obstacle = Obstacle::kSharedName;
      by_index[sample.kernel()] = &kernels[name];
    }
    KernelReplays& kernel = *by_index.at(sample.kernel());
    kernel.kernel = sample.kernel();
    kernel.guide_ns += sample.sum_ns();
    ++kernel.shapes;
  }
  for (const v1::ReplayObstacle& obstacle : run.obstacles()) {
    const bool applies =
        obstacle.variant() == guide.variant() || obstacle.variant() == other_variant;
    if (!applies || !by_index.contains(obstacle.kernel())) continue;
    KernelReplays& kernel = *by_index.at(obstacle.kernel());
    if (!kernel.obstacle) kernel.obstacle = ObstacleNamed(obstacle.reason());
  }
  for (int process = 0; process < run.processes_size(); ++process) {
    if (!run.processes(process).discard_reason().empty()) continue;
    for (const v1::ReplayedLaunch& launch : run.processes(process).replay().launches()) {
      if (std::cmp_greater_equal(launch.sample(), guide.samples_size())) continue;
      const PairedLaunch paired{process, &launch, &guide.samples(static_cast<int>(launch.sample())),
                                FindBuild(launch, guide.variant()),
                                FindBuild(launch, other_variant)};
      if (paired.host != nullptr && paired.other != nullptr &&
          by_index.contains(paired.sample->kernel()))
        by_index.at(paired.sample->kernel())->launches.push_back(paired);
    }
  }
  return kernels;
}

}  // namespace warpwatch
