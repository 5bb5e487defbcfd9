#include "worker/run/replay_rounds.h"

#include <algorithm>
#include <random>

#include "lib/codegen/kernel_name.h"

namespace warpwatch {
namespace {

// A small change needs six loads a side. A kernel with a long launch gets them only if its first
// round suggests a change.
constexpr std::uint32_t kLoadsOfLongKernel = 3;
constexpr std::uint32_t kLoadsOfShortKernel = 6;
// Whole runs usually take this many more rounds than replay does.
constexpr double kRoundsSavedByReplay = 5;
// A referee usually takes up to this many times as long as the optimised build.
constexpr double kRefereeSlowdown = 10;
// Where the builds agree, a referee may take this long, or this share of a whole run.
constexpr double kRefereeSeconds = 0.2;
constexpr double kRefereeShare = 0.25;
constexpr int kMaxRestarts = 12;

Shape ToShape(const v1::LaunchShape& shape) {
  return {shape.grid(0),
          shape.grid(1),
          shape.grid(2),
          shape.block(0),
          shape.block(1),
          shape.block(2),
          shape.dynamic_shared_bytes()};
}

}  // namespace

ReplayRounds::ReplayRounds(const v1::RunSpec& spec, const Contestant& host,
                           std::span<const Contestant* const> others, v1::RunResult& result)
    : spec_(spec),
      host_(host),
      result_(result),
      guide_seconds_(result.processes(static_cast<int>(result.guide())).wall_seconds()) {
  for (auto& [name, paired] : PairKernels(host, others)) kernels_[name].paired = std::move(paired);
  const v1::ProcessRecord& guide = result.processes(static_cast<int>(result.guide()));
  for (int i = 0; i < guide.samples_size(); ++i) {
    Kernel& kernel = kernels_.at(host.trace.samples[i].mangled_name);
    kernel.index = guide.samples(i).kernel();
    kernel.samples.push_back(i);
  }
  if (spec.effort().focus().pass() != v1::PASS_UNSPECIFIED) NarrowToFocus();
}

// A run with a focus compares outputs only with the host's, so it needs no referees.
void ReplayRounds::NarrowToFocus() {
  const auto& focus = spec_.effort().focus().kernels();
  for (auto& [name, kernel] : kernels_) {
    for (BuildPlan& build : kernel.paired.plan.builds) build.referee.clear();
    const auto focused = std::ranges::find(focus, ReadableName(name), &v1::FocusKernel::name);
    kernel.is_wanted = focused != focus.end();
    if (kernel.is_wanted)
      KeepBuilds({focused->variants().begin(), focused->variants().end()}, kernel);
  }
}

void ReplayRounds::KeepBuilds(std::set<std::uint32_t> variants, Kernel& kernel) const {
  variants.insert(host_.variant->index());
  std::vector<BuildPlan>& builds = kernel.paired.plan.builds;
  std::erase_if(builds, [&](const BuildPlan& build) { return !variants.contains(build.variant); });
  std::erase_if(kernel.paired.obstacles,
                [&](const auto& obstacle) { return !variants.contains(obstacle.first); });
  if (builds.size() < 2) builds.clear();
}

void ReplayRounds::AddObstacle(const Kernel& kernel, std::uint32_t variant, Obstacle obstacle) {
  v1::ReplayObstacle& added = *result_.add_obstacles();
  added.set_kernel(kernel.index);
  added.set_variant(variant);
  added.set_reason(std::string(InfoOf(obstacle).name));
}

void ReplayRounds::BeginFirstRound(bool timed, bool only_changed_code) {
  rounds_ = 1;
  for (auto& [name, kernel] : kernels_) {
    if (!kernel.is_wanted) continue;
    const std::vector<BuildPlan>& builds = kernel.paired.plan.builds;
    for (const auto& [variant, obstacle] : kernel.paired.obstacles)
      AddObstacle(kernel, variant, obstacle);
    if (builds.empty() || (only_changed_code && !kernel.paired.code_differs)) continue;
    kernel.pending = ChooseLaunches(host_.trace, kernel.samples, /*round=*/0);
    if (kernel.pending.empty()) AddObstacle(kernel, host_.variant->index(), Obstacle::kGraph);
  }
  timed_ = timed && (result_.method() == v1::METHOD_LAUNCH || IsCheaperThanWholeRuns());
  if (timed_) return;
  for (auto& [name, kernel] : kernels_) {
    if (timed && !kernel.pending.empty())
      AddObstacle(kernel, host_.variant->index(), Obstacle::kTooLong);
    std::erase_if(kernel.pending, [&](const ChosenLaunch& chosen) {
      return spec_.benchmark().ignore_outputs() ||
             (!chosen.is_first && chosen.launch.whole_ns() >= kLongLaunchNs);
    });
    for (ChosenLaunch& chosen : kernel.pending) chosen.launch.clear_weight_ns();
  }
}

// A program that is little more than a few long launches gains nothing from replay.
bool ReplayRounds::IsCheaperThanWholeRuns() const {
  double seconds_per_variant = 0;
  for (const auto& [name, kernel] : kernels_) {
    for (const ChosenLaunch& chosen : kernel.pending) {
      // There are two rounds, and in each the control runs about once for each variant.
      if (chosen.launch.weight_ns() > 0)
        seconds_per_variant += 2 * (kLoadsOfLongKernel + 1) * chosen.launch.whole_ns() / 1e9;
    }
  }
  return seconds_per_variant < kRoundsSavedByReplay * guide_seconds_;
}

void ReplayRounds::BeginRound(const std::set<std::uint32_t>& kernels) {
  for (auto& [name, kernel] : kernels_) {
    if (kernels.contains(kernel.index) && !kernel.paired.plan.builds.empty())
      kernel.pending = ChooseLaunches(host_.trace, kernel.samples, rounds_);
  }
  ++rounds_;
}

void ReplayRounds::BeginRound(const std::map<std::uint32_t, std::set<std::uint32_t>>& builds) {
  std::set<std::uint32_t> kernels;
  for (auto& [name, kernel] : kernels_) {
    if (!builds.contains(kernel.index)) continue;
    KeepBuilds(builds.at(kernel.index), kernel);
    kernels.insert(kernel.index);
  }
  BeginRound(kernels);
}

const KernelPlan* ReplayRounds::BeginCapture(const v1::ReplayedLaunch& launch,
                                             const CapturePlan& capture) {
  rounds_ = 1;
  Kernel& kernel = kernels_.at(host_.trace.samples.at(launch.sample()).mangled_name);
  for (const auto& [variant, obstacle] : kernel.paired.obstacles)
    AddObstacle(kernel, variant, obstacle);
  if (!kernel.paired.obstacles.empty() || kernel.paired.plan.builds.empty()) return nullptr;
  kernel.pending = {{launch}};
  kernel.paired.plan.capture = capture;
  return &kernel.paired.plan;
}

LaunchPlan ReplayRounds::PlanLaunch(const Kernel& kernel, const ChosenLaunch& chosen) const {
  const KernelSample& sample = host_.trace.samples[chosen.launch.sample()];
  const double ns = chosen.launch.whole_ns();
  LaunchPlan plan{.id = static_cast<std::uint32_t>(planned_.size()),
                  .process = static_cast<int>(sample.sample.process()),
                  .shape = ToShape(sample.sample.shape()),
                  .ordinal = chosen.launch.ordinal(),
                  .expected_ns = ns,
                  .compare_outputs = rounds_ == 1 && !spec_.benchmark().ignore_outputs()};
  const double referee_seconds = std::max(kRefereeSeconds, kRefereeShare * guide_seconds_);
  plan.always_referee =
      ns < kLongLaunchNs || (chosen.is_first && kRefereeSlowdown * ns / 1e9 < referee_seconds);
  if (chosen.launch.weight_ns() == 0) return plan;
  const bool is_long = std::ranges::any_of(kernel.pending, [](const ChosenLaunch& other) {
    return other.launch.weight_ns() > 0 && !other.launch.only_first() &&
           other.launch.whole_ns() >= kLongLaunchNs;
  });
  // A screening's first round has many builds, and only sorts them roughly.
  const bool is_rough = rounds_ == 1 && spec_.effort().focus().pass() == v1::PASS_SCREEN;
  plan.loads = is_long || is_rough ? kLoadsOfLongKernel : kLoadsOfShortKernel;
  return plan;
}

absl::StatusOr<TracerPlan> ReplayRounds::NextPlan(const Locator& locate) {
  planned_.clear();
  if (std::ranges::all_of(kernels_,
                          [](const auto& kernel) { return kernel.second.pending.empty(); }))
    return TracerPlan();
  TracerPlan plan{.seed = std::random_device()(), .max_wait_seconds = 2 * guide_seconds_ + 1};
  // A kernel without launches is in the plan too, so that its idle repeats are skipped.
  for (auto& [name, kernel] : kernels_) {
    if (kernel.paired.plan.builds.empty()) continue;
    KernelPlan& planned = plan.kernels.emplace_back(kernel.paired.plan);
    for (BuildPlan& build : planned.builds) {
      ASSIGN_OR_RETURN(build.cubin, locate(build.variant, build.cubin));
      if (build.referee.empty()) continue;
      ASSIGN_OR_RETURN(build.referee, locate(build.variant, build.referee));
    }
    for (const ChosenLaunch& chosen : kernel.pending) {
      planned.launches.push_back(PlanLaunch(kernel, chosen));
      planned_.emplace_back(&kernel, chosen);
    }
  }
  return plan;
}

absl::Duration ReplayRounds::TimeLimit() const {
  // This covers the launches of one build, and those of its referee if it is accused.
  constexpr double kLaunchesPerBuild = 100;
  // Each of them hashes memory, and its output may be examined.
  constexpr double kSecondsPerLaunch = 0.05;
  double seconds = 3 * guide_seconds_ + 30;
  for (const auto& [kernel, chosen] : planned_) {
    seconds += kLaunchesPerBuild * static_cast<double>(kernel->paired.plan.builds.size()) *
               (chosen.launch.whole_ns() / 1e9 + kSecondsPerLaunch);
  }
  return absl::Seconds(seconds);
}

// The kernel goes on without the build or the referee that failed, unless that was the host's
// build.
void ReplayRounds::Drop(Kernel& kernel, const TracedObstacle& obstacle) {
  std::vector<BuildPlan>& builds = kernel.paired.plan.builds;
  const bool is_host = obstacle.variant == host_.variant->index();
  if (obstacle.of_referee) {
    kernel.paired.plan.capture.tracker.clear();
    for (BuildPlan& build : builds) {
      if (is_host || build.variant == obstacle.variant) build.referee.clear();
    }
    return;
  }
  AddObstacle(kernel, obstacle.variant, obstacle.obstacle);
  std::erase_if(builds, [&](const BuildPlan& build) { return build.variant == obstacle.variant; });
  if (is_host || builds.size() < 2) {
    builds.clear();
    kernel.pending.clear();
  }
}

void ReplayRounds::Absorb(const Trace& trace, v1::Replay& replay) {
  std::set<const Kernel*> incomplete;
  for (std::uint32_t id = 0; id < planned_.size(); ++id) {
    if (!trace.replayed.contains(id)) incomplete.insert(planned_[id].first);
  }
  for (const TracedObstacle& obstacle : trace.obstacles) {
    if (kernels_.contains(obstacle.mangled_name))
      Drop(kernels_.at(obstacle.mangled_name), obstacle);
  }
  const bool restarts = !trace.obstacles.empty() && restarts_++ < kMaxRestarts;
  std::set<const Kernel*> recorded;
  for (const auto& [id, measured] : trace.replayed) {
    if (id >= planned_.size()) continue;
    const auto& [kernel, chosen] = planned_[id];
    const bool is_repeated = restarts && incomplete.contains(kernel) && !kernel->pending.empty();
    if (is_repeated) continue;
    v1::ReplayedLaunch& launch = *replay.add_launches() = measured;
    launch.set_sample(chosen.launch.sample());
    launch.set_ordinal(chosen.launch.ordinal());
    launch.set_weight_ns(chosen.launch.weight_ns());
    launch.set_whole_ns(chosen.launch.whole_ns());
    launch.set_only_first(chosen.launch.only_first());
    launch.set_floating_point(kernel->paired.floating_point);
    launch.set_uses_local_memory(kernel->paired.uses_local_memory);
    recorded.insert(kernel);
  }
  for (auto& [name, kernel] : kernels_) {
    if (restarts && incomplete.contains(&kernel)) continue;
    if (!kernel.pending.empty() && !recorded.contains(&kernel))
      AddObstacle(kernel, host_.variant->index(), Obstacle::kNotReached);
    kernel.pending.clear();
  }
}

}  // namespace warpwatch
