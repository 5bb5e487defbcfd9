// Reduces a run's samples to one value for each kernel and process.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Indexes into the arrays that have an element for each side of a comparison.
inline constexpr int kBaseSide = 0;
inline constexpr int kCandidateSide = 1;
inline constexpr std::array kBothSides = {kBaseSide, kCandidateSide};

// One variant of a run.
struct TimedVariant {
  // Null if the variant was not timed.
  const v1::RunResult* run = nullptr;
  std::uint32_t index = 0;
  // Maps a mangled name to the name under which the kernel is compared, or to "" to leave it out.
  std::function<std::string(const std::string&)> name_of;

  // The whole runs with the tracer. This list and the next leave out discarded processes.
  std::vector<const v1::ProcessRecord*> TracedProcesses() const;
  // The processes that give metrics and wall times: the untraced ones if there are any.
  std::vector<const v1::ProcessRecord*> HostTimedProcesses() const;
};

// The measurements of a kernel, a launch shape or a metric, indexed by side and then by process.
struct Series {
  // Nanoseconds, or a metric's values.
  std::array<std::vector<double>, 2> values;
  std::array<std::vector<double>, 2> launches;
  // How far the clock's resolution alone could move a value.
  double step = 0;

  // Adds the other series to this one, process by process.
  void Add(const Series& other);
};

struct ShapeSeries {
  v1::LaunchShape shape;
  Series launched;
  // Scaled to the base's mean launch count. If some process never launched this shape, it is the
  // same as `launched`.
  Series compared;
};

struct KernelSeries {
  std::vector<ShapeSeries> shapes;
  // If both sides launch the same shapes, `compared` is the sum of the shapes' `compared`.
  // Otherwise it equals `launched`, the total time.
  bool shapes_match = true;
  Series launched;
  Series compared;
  // Each side's longest sample, or null. They point into the run.
  std::array<const v1::Sample*, 2> longest{};
};

struct MetricSeries {
  // Any one sample, which gives the metric's unit and whether higher is better.
  const v1::MetricSample* sample = nullptr;
  Series series;
};

std::map<std::string, KernelSeries> GatherKernels(const TimedVariant& base,
                                                  const TimedVariant& candidate);
std::map<std::string, MetricSeries> GatherMetrics(const TimedVariant& base,
                                                  const TimedVariant& candidate);

// How each kernel and metric varied within the variants of these runs.
std::vector<v1::KnownNoise> LearnNoise(const std::vector<v1::RunResult>& runs);

}  // namespace warpwatch
