// Turns a run's samples into verdicts on kernel times, metrics and the total time.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lib/compare/obstacles.h"
#include "lib/compare/series.h"
#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

// The smallest relative change that counts as slower or faster.
double ThresholdOf(const v1::Benchmark& benchmark);

// Whether the mean numbers of a kernel's launches differ enough to be said.
bool LaunchCountsDiffer(double base, double candidate);

struct KernelTiming {
  v1::Timing timing;
  v1::Method method = v1::METHOD_PROCESS;
  // Why the method is not METHOD_LAUNCH, in a run that replayed launches.
  std::optional<Obstacle> obstacle;
  // The shape that took the most time comes first.
  std::vector<v1::ShapeComparison> shapes;
  // False if the sides were compared by their total time.
  bool shapes_match = false;
  // The verdict is "same" because the machine code is identical and the times suggest no change.
  bool same_by_code = false;
  // The verdict is "inconclusive" because of an autotuner's trials.
  bool has_trials = false;
  // Each side's longest sample, or null. They point into the run.
  const v1::Sample* base_sample = nullptr;
  const v1::Sample* candidate_sample = nullptr;
};

// Whether any verdicts are still inconclusive, and whether they matter enough to keep measuring.
enum class Doubt { kNone, kMinor, kMaterial };

struct Doubts {
  // Whether anything that matters is measured by whole runs, and the doubt about all that is.
  bool needs_whole_runs = false;
  Doubt whole_runs = Doubt::kNone;
  // The kernels that another replay may decide, as indices into RunResult.kernel_names.
  std::set<std::uint32_t> replays;
  // Whether a kernel in the run's focus is undecided, or a large change in the total.
  bool in_focus = false;
};

struct BenchmarkTiming {
  std::map<std::string, KernelTiming> kernels;
  std::vector<v1::KernelComparison> metrics;
  v1::Timing total;
  // If the total is undecided because the sides did different work, the reason.
  std::string other_work;
  Doubts doubts;
  // About how many times as much measuring would decide most inconclusive verdicts; 0 if unknown.
  double effort_needed = 0;
};

// What is known of a kernel besides its times.
struct KnownCode {
  // Whether its machine code is identical on both sides.
  bool is_same = false;
  // Whether nothing that differs between the sides can change it, so that it is not worth
  // measuring.
  bool is_beyond_reach = false;
  // Whether it was assembled at run time, by sides that differ only in their compilers.
  bool may_be_autotuned = false;
};
using CodeLookup = std::function<KnownCode(const std::string& name)>;

BenchmarkTiming CompareTimes(const TimedVariant& base, const TimedVariant& candidate,
                             const v1::RunSpec& spec, const CodeLookup& code_of);

// Copies the verdict, the ratio and its interval.
void CopyVerdict(const v1::Timing& timing, v1::KernelComparison& row);

}  // namespace warpwatch
