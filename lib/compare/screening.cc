#include "lib/compare/screening.h"

#include <cmath>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/outputs.h"
#include "lib/compare/replayed_times.h"
#include "lib/compare/uncompared.h"
#include "lib/compare/verdict.h"

namespace warpwatch {
namespace {

constexpr double kScreeningAlpha = 0.1;
// A large change needs less precision: this share of itself.
constexpr double kRelativePrecision = 0.1;
// After its first round, a contest keeps at most this many builds of a kernel.
constexpr std::size_t kMaxFinalists = 4;

double ScreeningMargin(const Estimate& estimate) {
  return estimate.Margin(kScreeningAlpha) + estimate.min_change;
}

// No value unless the variant's own build is what failed.
std::optional<Obstacle> FailureOf(const v1::RunResult& run, std::uint32_t kernel,
                                  std::uint32_t variant) {
  for (const v1::ReplayObstacle& met : run.obstacles()) {
    const Obstacle obstacle = ObstacleNamed(met.reason());
    if (met.kernel() == kernel && met.variant() == variant &&
        (obstacle == Obstacle::kRejected || obstacle == Obstacle::kFault ||
         obstacle == Obstacle::kHang))
      return obstacle;
  }
  return std::nullopt;
}

struct ScreenedBuild {
  std::uint32_t variant = 0;
  Estimate estimate;
  std::size_t processes = 0;
};

// Those that may be faster than the host by more than the threshold, and may be the fastest.
std::vector<ScreenedBuild> Finalists(std::vector<ScreenedBuild> builds, double threshold) {
  std::ranges::stable_sort(builds, {}, [](const auto& build) { return build.estimate.change; });
  if (builds.size() > kMaxFinalists) builds.resize(kMaxFinalists);
  if (builds.empty()) return builds;
  const double best = builds[0].estimate.change;
  std::erase_if(builds, [&](const ScreenedBuild& build) {
    return build.estimate.change > -threshold ||
           build.estimate.change - ScreeningMargin(build.estimate) > best + threshold;
  });
  return builds;
}

}  // namespace

v1::Comparison CompareWithoutWholeRuns(const Evidence& base, const Evidence& candidate,
                                       const v1::RunSpec& spec) {
  Evidence compiled_base = base;
  Evidence compiled_candidate = candidate;
  compiled_base.run = compiled_candidate.run = nullptr;
  v1::Comparison comparison = Compare(compiled_base, &compiled_candidate, spec);
  if (base.run == nullptr || candidate.run == nullptr) return comparison;
  const v1::RunResult& run = *base.run;
  *comparison.mutable_environment() = run.environment();
  if (spec.effort().focus().pass() != v1::PASS_SCREEN) return comparison;

  comparison.set_replays(std::ranges::count_if(run.processes(), &v1::ProcessRecord::has_replay));
  const auto replays = PairLaunches(run, candidate.index, ReadableName);
  const auto outputs =
      JudgeOutputs(base, candidate, KernelMatch(base, candidate, spec.benchmark()), spec);
  for (v1::KernelComparison& row : *comparison.mutable_kernels()) {
    const auto& focus = spec.effort().focus().kernels();
    const auto focused = std::ranges::find(focus, row.name(), &v1::FocusKernel::name);
    if (focused == focus.end() || std::ranges::count(focused->variants(), candidate.index) == 0 ||
        !replays.contains(row.name()))
      continue;
    const KernelReplays& kernel = replays.at(row.name());
    if (const std::optional<Obstacle> failure = FailureOf(run, kernel.kernel, candidate.index)) {
      row.set_verdict(v1::VERDICT_BROKEN);
      comparison.set_verdict(v1::VERDICT_BROKEN);
      AddFinding(row, FindingKind::kBroken, "it is a build that {}", InfoOf(*failure).text);
      continue;
    }
    const auto output = outputs.find(row.name());
    if (output != outputs.end() && !output->second.obstacle) {
      *row.mutable_output() = output->second.comparison;
      if (output->second.finding) *row.add_findings() = *output->second.finding;
    }
    const ReplayedKernel timed = AssessWithoutWholeRuns(row.name(), kernel);
    if (!timed.obstacle) {
      row.set_method(v1::METHOD_LAUNCH);
      row.set_ratio(std::exp(timed.estimate.change));
    } else if (focused->precision() > 0 || !row.has_output()) {
      AddToGroup(*timed.obstacle, row.name(), *comparison.mutable_not_replayed());
    }
  }
  return comparison;
}

std::map<std::uint32_t, std::set<std::uint32_t>> BuildsToScreenAgain(const v1::RunSpec& spec,
                                                                     const v1::RunResult& run) {
  const v1::Focus& focus = spec.effort().focus();
  std::map<std::uint32_t, std::map<std::string, KernelReplays>> replays;
  for (const v1::VariantRun& variant : run.variants())
    replays[variant.index()] = PairLaunches(run, variant.index(), ReadableName);
  std::map<std::uint32_t, std::set<std::uint32_t>> again;
  for (const v1::FocusKernel& kernel : focus.kernels()) {
    std::uint32_t index = 0;
    std::vector<ScreenedBuild> builds;
    for (const std::uint32_t variant : kernel.variants()) {
      const ReplayedKernel timed =
          AssessWithoutWholeRuns(kernel.name(), replays[variant][kernel.name()]);
      if (timed.obstacle || kernel.precision() == 0) continue;
      index = timed.kernel;
      builds.push_back({variant, timed.estimate, timed.processes});
    }
    if (focus.contest()) builds = Finalists(std::move(builds), ThresholdOf(spec.benchmark()));
    for (const auto& [variant, estimate, processes] : builds) {
      // The best of many is likely to have been lucky, so it must show itself twice.
      const bool is_unproven = focus.contest() && processes < 2;
      const double precision =
          std::max(kernel.precision(), kRelativePrecision * std::abs(estimate.change));
      if (is_unproven || estimate.Margin(kScreeningAlpha) > precision ||
          (processes < 2 && ScreeningMargin(estimate) > precision))
        again[index].insert(variant);
    }
  }
  return again;
}

}  // namespace warpwatch
