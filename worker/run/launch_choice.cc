#include "worker/run/launch_choice.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "worker/tracer/tracer_plan.h"

namespace warpwatch {
namespace {

// Durations within this factor of a group's, and this many nanoseconds, join the group.
constexpr double kGroupFactor = 1.2;
constexpr double kGroupNs = 1000;
// The lightest groups are left out as long as the others have this much of the kernel's time.
constexpr double kWantedCoverage = 0.95;
constexpr double kMinStoppableShare = 0.9;
constexpr std::size_t kMaxLaunchesInRound = 8;
// With no more shapes than this, each gets a launch however little time it takes.
constexpr std::size_t kMaxShapesCovered = 4;
// With fewer launches, the first is a large part of the kernel's work even if it is only cold.
constexpr std::uint64_t kMinLaunchesToExcuseFirst = 4;

struct Group {
  int sample = 0;
  std::uint64_t count = 0;
  double sum_ns = 0;
  std::vector<std::uint32_t> ordinals;

  double mean_ns() const { return sum_ns / static_cast<double>(count); }
};

// The heaviest comes first.
std::vector<Group> GroupLaunches(const Trace& guide, const std::vector<int>& samples) {
  std::vector<Group> groups;
  for (const int sample : samples) {
    std::vector<Group> bands;
    for (const v1::LaunchBand& band : guide.samples[sample].sample.bands()) {
      bands.push_back(
          {sample, band.count(), band.sum_ns(), {band.ordinals().begin(), band.ordinals().end()}});
    }
    std::ranges::stable_sort(bands, std::greater(), &Group::sum_ns);
    const std::size_t first_group = groups.size();
    for (const Group& own : bands) {
      const auto near = std::find_if(groups.begin() + static_cast<std::ptrdiff_t>(first_group),
                                     groups.end(), [&](const Group& group) {
                                       const auto [shorter, longer] =
                                           std::minmax({group.mean_ns(), own.mean_ns()});
                                       return longer <= kGroupFactor * shorter + kGroupNs;
                                     });
      if (near == groups.end()) {
        groups.push_back(own);
        continue;
      }
      near->count += own.count;
      near->sum_ns += own.sum_ns;
      std::ranges::copy(own.ordinals, std::back_inserter(near->ordinals));
      std::ranges::sort(near->ordinals);
    }
  }
  std::erase_if(groups, [](const Group& group) { return group.ordinals.empty(); });
  std::ranges::stable_sort(groups, std::greater(), &Group::sum_ns);
  return groups;
}

double TimeOf(const std::vector<Group>& groups) {
  double ns = 0;
  for (const Group& group : groups) ns += group.sum_ns;
  return ns;
}

std::vector<Group> WithoutLightest(const std::vector<Group>& groups, bool covers_each_shape) {
  const double wanted_ns = kWantedCoverage * TimeOf(groups);
  std::vector<Group> kept;
  double kept_ns = 0;
  std::set<int> covered;
  for (const Group& group : groups) {
    const bool is_new_shape = covered.insert(group.sample).second;
    if (kept_ns >= wanted_ns && !(covers_each_shape && is_new_shape)) continue;
    kept.push_back(group);
    kept_ns += group.sum_ns;
  }
  return kept;
}

// The time that each group is to stand for, by its position. This is systematic sampling in order
// of duration, with another starting point in each round.
std::map<std::size_t, double> DrawWeights(std::vector<Group>& groups, int round) {
  std::map<std::size_t, double> weights;
  if (groups.size() <= kMaxLaunchesInRound) {
    for (std::size_t i = 0; i < groups.size(); ++i) weights[i] = groups[i].sum_ns;
    return weights;
  }
  std::ranges::stable_sort(groups, {}, &Group::mean_ns);
  const double step_ns = TimeOf(groups) / kMaxLaunchesInRound;
  constexpr double kGoldenSection = 0.618034;
  double next_ns = step_ns * std::fmod(0.25 + kGoldenSection * round, 1);
  double passed_ns = 0;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    passed_ns += groups[i].sum_ns;
    while (next_ns < passed_ns) {
      weights[i] += step_ns;
      next_ns += step_ns;
    }
  }
  return weights;
}

ChosenLaunch LaunchOf(const Group& group, std::uint32_t ordinal) {
  ChosenLaunch chosen;
  chosen.launch.set_sample(group.sample);
  chosen.launch.set_ordinal(ordinal);
  chosen.launch.set_whole_ns(group.mean_ns());
  return chosen;
}

}  // namespace

std::vector<ChosenLaunch> ChooseLaunches(const Trace& guide, const std::vector<int>& samples,
                                         int round) {
  double total_ns = 0;
  std::uint64_t count = 0;
  for (const int sample : samples) {
    total_ns += guide.samples[sample].sample.sum_ns();
    count += guide.samples[sample].sample.count();
  }
  const std::vector<Group> all = GroupLaunches(guide, samples);
  if (all.empty() || TimeOf(all) < kMinStoppableShare * total_ns) return {};

  // Of several shapes, the one that takes the most time supplies the first launch.
  const Group* first_group = &all[0];
  for (const Group& group : all) {
    if (group.sample == all[0].sample && group.ordinals[0] < first_group->ordinals[0])
      first_group = &group;
  }
  ChosenLaunch first = LaunchOf(*first_group, first_group->ordinals[0]);
  first.is_first = true;
  // The first launch must not crowd out the others, since it may prove to be slow only for being
  // first.
  const bool may_be_cold = first_group->count == 1 && count >= kMinLaunchesToExcuseFirst;
  std::vector<Group> groups = all;
  if (may_be_cold) groups.erase(groups.begin() + (first_group - all.data()));
  groups = WithoutLightest(groups, samples.size() <= kMaxShapesCovered);
  if (may_be_cold && first_group->sum_ns > (1 - kWantedCoverage) * total_ns) {
    first.launch.set_weight_ns(first_group->sum_ns);
    first.launch.set_only_first(true);
  }

  std::vector<ChosenLaunch> chosen;
  for (const auto& [position, weight_ns] : DrawWeights(groups, round)) {
    const Group& group = groups[position];
    const std::vector<std::uint32_t>& ordinals = group.ordinals;
    // One replay of a long first launch serves for both its outputs and its time.
    const std::size_t skipped = group.mean_ns() < kLongLaunchNs ? 1 : 0;
    ChosenLaunch next = LaunchOf(group, ordinals[(skipped + round) % ordinals.size()]);
    const bool is_first = next.launch.sample() == first.launch.sample() &&
                          next.launch.ordinal() == first.launch.ordinal();
    ChosenLaunch& timed = is_first ? first : chosen.emplace_back(std::move(next));
    timed.launch.set_weight_ns(weight_ns);
  }
  if (round == 0 || first.launch.weight_ns() > 0) chosen.insert(chosen.begin(), std::move(first));
  return chosen;
}

}  // namespace warpwatch
