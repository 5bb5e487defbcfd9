#include "lib/compare/replayed_times.h"

#include <algorithm>
#include <cmath>

#include "lib/compare/outputs.h"

namespace warpwatch {
namespace {

// A process counts if the launches that it reproduced stand for this much of the kernel's time.
constexpr double kMinCoverage = 0.8;
// Two durations of one launch are alike if they differ by no more than the sum of these. The second
// allows for the cold caches of a short launch.
constexpr double kAlikeFraction = 0.15;
constexpr double kAlikeNs = 3000;
// Whole runs contradict a replay only by more than this log ratio.
constexpr double kMinContradiction = 0.02;
// To that are added the kernel's variation between processes, up to a limit, and a part of the time
// that was not replayed.
constexpr double kMaxExcusedVariation = 0.05;
constexpr double kExcusedShareOfUncovered = 0.25;
// Readings are averaged over launches that start anywhere between two ticks of the 32 ns clock.
constexpr double kResolutionNs = 4;
// Where memory happens to lie can favour one build for a whole process. Until there are this many
// processes, a change must exceed what has been seen of that: a fraction, and a time for each
// launch.
constexpr std::size_t kProcessesForSmallChange = 4;
constexpr double kPlacementFraction = 0.005;
constexpr double kPlacementNs = 500;

bool AreAlike(double ns, double other_ns) {
  return std::abs(ns - other_ns) <= kAlikeFraction * std::max(ns, other_ns) + kAlikeNs;
}

std::vector<double> LoadsOf(const v1::ReplayedBuild& build) {
  return {build.load_ns().begin(), build.load_ns().end()};
}

using PairedLaunches = std::vector<const PairedLaunch*>;

// Each launch's durations count in proportion to the time in the program that it stands for.
LoadTimes Weigh(const PairedLaunches& launches) {
  LoadTimes times;
  for (const PairedLaunch* paired : launches) {
    const double scale = paired->launch->weight_ns() / Mean(LoadsOf(*paired->host));
    const auto add = [&](const v1::ReplayedBuild& build, std::vector<double>& sums) {
      sums.resize(std::max<std::size_t>(sums.size(), build.load_ns_size()));
      for (int i = 0; i < build.load_ns_size(); ++i) sums[i] += scale * build.load_ns(i);
    };
    add(*paired->host, times.base);
    add(*paired->other, times.candidate);
    times.control += scale * paired->launch->control_ns();
  }
  return times;
}

std::optional<Estimate> EstimateFrom(const std::vector<PairedLaunches>& processes,
                                     std::optional<double> whole_run_ratio) {
  std::vector<LoadTimes> times;
  double weight_ns = 0;
  double launches = 0;
  for (const PairedLaunches& process : processes) {
    times.push_back(Weigh(process));
    for (const PairedLaunch* paired : process) {
      weight_ns += paired->launch->weight_ns();
      launches += paired->launch->weight_ns() / paired->launch->control_ns();
    }
  }
  const double launch_ns = weight_ns / launches;
  std::optional<Estimate> estimate =
      EstimatePairedChange(times, kResolutionNs / launch_ns, whole_run_ratio);
  if (estimate && processes.size() < kProcessesForSmallChange)
    estimate->min_change = kPlacementFraction + kPlacementNs / launch_ns;
  return estimate;
}

double RatioOf(const Series& whole_runs) {
  return Mean(whole_runs.values[kCandidateSide]) / Mean(whole_runs.values[kBaseSide]);
}

// Sorts one kernel's timed launches by process, and keeps those that reproduce the program's.
class ReplayEvidence {
 public:
  explicit ReplayEvidence(const KernelReplays& kernel) : kernel_(kernel) {
    std::map<int, PairedLaunches> by_process;
    for (const PairedLaunch& paired : kernel.launches) {
      if (paired.launch->weight_ns() > 0) by_process[paired.process].push_back(&paired);
    }
    for (const auto& [process, launches] : by_process) AddProcess(launches);
  }

  // Most processes must count.
  std::optional<Obstacle> obstacle() const {
    if (!processes_.empty() && processes_.size() >= failures_.size()) return std::nullopt;
    return failures_.empty() ? Obstacle::kNotReached : failures_.back();
  }

  const std::vector<PairedLaunches>& processes() const { return processes_; }

  // False if most of the kernel's time in a whole run is in a first launch that replay excused.
  bool IsComparableToWholeRuns() const {
    return uncovered_ns_ <= (1 - kMinCoverage) * kernel_.guide_ns;
  }

  // Whether every pair of whole runs is far from `change`, and on the same side of it. How far
  // depends on how much the kernel's time varies between processes, and on what was not replayed.
  bool IsContradictedBy(const Series& whole_runs, double change) const {
    const auto [base_min, base_max] = std::ranges::minmax(whole_runs.values[kBaseSide]);
    const auto [other_min, other_max] = std::ranges::minmax(whole_runs.values[kCandidateSide]);
    const auto [slowest, fastest] = std::ranges::minmax(speeds_);
    const double tolerance =
        kMinContradiction + std::min(std::log(fastest / slowest), kMaxExcusedVariation) +
        (kExcusedShareOfUncovered * uncovered_ns_ + kAlikeNs) / kernel_.guide_ns;
    return std::log(other_min / base_max) > change + tolerance ||
           std::log(other_max / base_min) < change - tolerance;
  }

 private:
  void AddProcess(const PairedLaunches& launches) {
    PairedLaunches kept;
    double covered_ns = 0;
    double replayed_ns = 0;
    double excused_ns = 0;
    Obstacle failure = Obstacle::kNotReached;
    for (const PairedLaunch* paired : launches) {
      const v1::ReplayedLaunch& launch = *paired->launch;
      if (!AreAlike(launch.control_ns(), Median(LoadsOf(*paired->host)))) {
        failure = Obstacle::kUnlikeControl;
      } else if (AreAlike(launch.control_ns(), launch.whole_ns())) {
        kept.push_back(paired);
        covered_ns += launch.weight_ns();
        replayed_ns += launch.weight_ns() * launch.control_ns() / launch.whole_ns();
      } else if (launch.only_first() && launch.control_ns() < launch.whole_ns()) {
        // As when it brought managed memory to the GPU.
        excused_ns += launch.weight_ns();
      } else {
        failure = Obstacle::kUnlikeProgram;
      }
    }
    if (kept.empty() || covered_ns < kMinCoverage * (kernel_.guide_ns - excused_ns)) {
      failures_.push_back(failure);
      return;
    }
    processes_.push_back(std::move(kept));
    speeds_.push_back(covered_ns / replayed_ns);
    uncovered_ns_ = std::max(uncovered_ns_, kernel_.guide_ns - covered_ns);
  }

  const KernelReplays& kernel_;
  std::vector<PairedLaunches> processes_;
  std::vector<Obstacle> failures_;
  // The control's speed in the guide and in each of `processes_`, relative to the former.
  std::vector<double> speeds_ = {1};
  double uncovered_ns_ = 0;
};

std::map<std::string, Estimate> EstimateShapes(const std::vector<PairedLaunches>& processes,
                                               const KernelSeries& whole_runs) {
  std::map<std::string, std::map<int, PairedLaunches>> by_shape;
  for (const PairedLaunches& process : processes) {
    for (const PairedLaunch* paired : process)
      by_shape[paired->sample->shape().SerializeAsString()][paired->process].push_back(paired);
  }
  std::map<std::string, Estimate> estimates;
  for (const ShapeSeries& series : whole_runs.shapes) {
    const std::string shape = series.shape.SerializeAsString();
    std::vector<PairedLaunches> of_shape;
    for (const auto& [process, launches] : by_shape[shape]) of_shape.push_back(launches);
    if (const auto estimate = EstimateFrom(of_shape, RatioOf(series.compared)))
      estimates[shape] = *estimate;
  }
  return estimates;
}

ReplayedKernel Assess(const std::string& name, const KernelReplays& kernel,
                      const KernelSeries& whole_runs) {
  if (kernel.obstacle) return {kernel.obstacle};
  if (!whole_runs.shapes_match) return {Obstacle::kOtherLaunches};
  for (const PairedLaunch& paired : kernel.launches) {
    if (const auto obstacle = WhyNotInterchangeable(name, paired)) return {obstacle};
  }
  const ReplayEvidence evidence(kernel);
  if (evidence.obstacle()) return {evidence.obstacle()};
  std::optional<double> whole_run_ratio;
  if (evidence.IsComparableToWholeRuns()) whole_run_ratio = RatioOf(whole_runs.compared);
  const std::optional<Estimate> estimate = EstimateFrom(evidence.processes(), whole_run_ratio);
  if (!estimate) return {Obstacle::kNotReached};
  if (whole_run_ratio && evidence.IsContradictedBy(whole_runs.compared, estimate->change))
    return {Obstacle::kContradicted};
  return {std::nullopt, kernel.kernel, *estimate, evidence.processes().size(),
          EstimateShapes(evidence.processes(), whole_runs)};
}

}  // namespace

std::optional<Estimate> ReplayedKernel::EstimateAt(const v1::LaunchShape& shape) const {
  const auto found = shapes.find(shape.SerializeAsString());
  if (found == shapes.end()) return std::nullopt;
  return found->second;
}

std::map<std::string, ReplayedKernel> GatherReplays(
    const TimedVariant& base, const TimedVariant& candidate,
    const std::map<std::string, KernelSeries>& whole_runs) {
  const v1::RunResult* run = base.run;
  if (run == nullptr || run != candidate.run ||
      (run->method() != v1::METHOD_AUTO && run->method() != v1::METHOD_LAUNCH))
    return {};
  const bool base_is_host = HostOf(*run) == base.index;
  std::map<std::string, KernelReplays> kernels;
  if (base_is_host) kernels = PairLaunches(*run, candidate.index, base.name_of);
  std::map<std::string, ReplayedKernel> replayed;
  for (const auto& [name, series] : whole_runs) {
    if (series.longest[kBaseSide] == nullptr || series.longest[kCandidateSide] == nullptr) continue;
    replayed[name] =
        base_is_host ? Assess(name, kernels[name], series) : ReplayedKernel{Obstacle::kOtherHost};
  }
  return replayed;
}

ReplayedKernel AssessWithoutWholeRuns(const std::string& name, const KernelReplays& kernel) {
  if (kernel.obstacle) return {kernel.obstacle};
  for (const PairedLaunch& paired : kernel.launches) {
    if (const auto obstacle = WhyNotInterchangeable(name, paired)) return {obstacle};
  }
  const ReplayEvidence evidence(kernel);
  if (evidence.obstacle()) return {evidence.obstacle()};
  std::optional<Estimate> estimate = EstimateFrom(evidence.processes(), std::nullopt);
  if (!estimate) return {Obstacle::kNotReached};
  estimate = EstimateFrom(evidence.processes(), std::exp(estimate->change));
  return {std::nullopt, kernel.kernel, *estimate, evidence.processes().size()};
}

Estimate EstimateTotal(std::span<const ReplayedPart> replayed, const Series& rest) {
  double base_ns = 0;
  double candidate_ns = 0;
  for (const auto& [ns, estimate] : replayed) {
    base_ns += ns;
    candidate_ns += ns * std::exp(estimate.change);
  }
  const double rest_base_ns = Mean(rest.values[kBaseSide]);
  const double rest_candidate_ns = Mean(rest.values[kCandidateSide]);
  const double candidate_total = candidate_ns + rest_candidate_ns;
  Estimate total{.change = std::log(candidate_total / (base_ns + rest_base_ns))};

  // Each part's error moves the total by the part's share of it.
  std::vector<std::pair<double, Estimate>> parts;
  for (const auto& [ns, estimate] : replayed)
    parts.emplace_back(ns * std::exp(estimate.change) / candidate_total, estimate);
  for (const int side : kBothSides) {
    const std::vector<double>& times = rest.values[side];
    if (times.empty()) continue;
    const Noise noise = NoiseOf(times);
    const int count = static_cast<int>(times.size());
    const double side_total = side == kBaseSide ? base_ns + rest_base_ns : candidate_total;
    parts.emplace_back(Mean(times) / side_total,
                       Estimate{.standard_error = std::sqrt(noise.variance / count),
                                .freedom = 2 * noise.freedom,
                                .processes = count});
  }
  // The errors are added, since kernels of one process may err together. The degrees of freedom and
  // the sample size are harmonic means, so that a weak part counts by its weight.
  double error_per_freedom = 0;
  double share_per_process = 0;
  for (const auto& [share, part] : parts) {
    // A part without an interval may be wrong by all of its time.
    total.resolution += share * (part.freedom > 0 ? part.resolution : 1);
    total.min_change += share * part.min_change;
    share_per_process += share / std::max(part.processes, 1);
    if (part.freedom == 0) continue;
    total.standard_error += share * part.standard_error;
    error_per_freedom += share * part.standard_error / part.freedom;
  }
  if (error_per_freedom > 0) total.freedom = total.standard_error / error_per_freedom;
  total.processes = static_cast<int>(std::lround(1 / share_per_process));
  return total;
}

}  // namespace warpwatch
