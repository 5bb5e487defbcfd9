#include "server/history/readings.h"

#include <optional>
#include <span>

#include "lib/blobs/digest.h"
#include "lib/codegen/kernel_name.h"
#include "lib/compare/effect.h"
#include "lib/compare/figures.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/sides.h"
#include "lib/compare/timing.h"
#include "lib/compare/verdict.h"
#include "lib/history/series_kind.h"
#include "lib/suite/bytecode.h"
#include "lib/suite/no_build.h"
#include "server/jobs/report.h"

namespace warpwatch {
namespace {

// The length to which commits and digests are shortened.
constexpr std::size_t kShortDigestLength = 10;
// A gap that affects more benchmarks than this gives their number instead of their names.
constexpr std::size_t kMaxNamedBenchmarks = 3;

// The value of Entry.workload.
std::string WorkloadOf(const v1::Benchmark& benchmark) {
  std::set<std::string> parts = {"command " + benchmark.command(), "data " + benchmark.data()};
  for (const auto& [name, value] : benchmark.environment()) {
    if (name != kBytecodeVariable) parts.insert(name + "=" + value);
  }
  return Digest(ShellJoin({parts.begin(), parts.end()})).substr(0, kShortDigestLength);
}

// The value of Entry.environment.
std::string EnvironmentOf(const v1::VariantRun& run) {
  if (run.environment().empty()) return "";
  std::set<std::string> packages;
  for (const auto& [name, version] : run.packages())
    packages.insert(fmt::format("{} {}", name, version));
  return fmt::format("{} ({:.{}})", run.environment(),
                     Digest(ShellJoin({packages.begin(), packages.end()})), kShortDigestLength);
}

v1::Entry EntryOf(const StoredJob& job, const v1::PlannedComparison& planned,
                  const v1::RunSpec& spec, const Evidence& side, const v1::Night& night) {
  const v1::JobRequest& request = job.plan.request();
  v1::Entry entry;
  *entry.mutable_time() = night.start_time();
  entry.set_job(job.summary.job());
  entry.set_variant(side.index);
  if (UsesToolkit(*side.spec)) entry.set_toolkit(side.spec->toolkit());
  entry.set_driver(job.plan.variants(static_cast<int>(side.index)).driver());
  entry.set_source((request.git_commit().empty() ? request.snapshot() : request.git_commit())
                       .substr(0, kShortDigestLength));
  entry.set_flags(ShellJoin({side.spec->flags().begin(), side.spec->flags().end()}));
  entry.set_host_compiler(side.spec->host_compiler());
  entry.set_environment(EnvironmentOf(RunOf(side)));
  if (side.run != nullptr) entry.set_gpu_uuid(side.run->environment().gpu().uuid());
  if (!planned.gpu().empty()) entry.set_workload(WorkloadOf(spec.benchmark()));
  if (side.side.state() == v1::SIDE_STATE_BROKEN) entry.set_broken(side.side.reason());
  v1::Track& track = *entry.mutable_track();
  track.set_suite(request.suite().name());
  track.set_sweep(night.sweep());
  track.set_benchmark(planned.benchmark());
  track.set_gpu(planned.gpu());
  track.set_arch(planned.arch());
  track.set_lane(side.side.label());
  track.set_threshold(ThresholdOf(spec.benchmark()));
  return entry;
}

// No value if `side`, which is one of `sides`, has a result to record. A lane that did not take
// effect would repeat an earlier lane's results as if they were its own.
std::optional<std::string> WhyNoReading(const Evidence& side, const std::vector<Evidence>& sides) {
  if (side.side.state() == v1::SIDE_STATE_BROKEN) return std::nullopt;
  if (!Works(side.side)) return side.side.reason();
  if (side.build->is_no_build() && side.run == nullptr) return kWhyNoBuildNeedsGpu;
  for (const Evidence& earlier : std::span(sides.data(), &side)) {
    const VariantEffect effect = EffectOf(earlier, side, /*benchmark=*/{});
    if (effect.is_none) return effect.findings.front().text();
  }
  return std::nullopt;
}

// Why each lane with a wrong output is broken, keyed by lane. Adds those lanes to the night.
std::map<std::string, std::string> NoteWrongLanes(const StoredJob& job,
                                                  const v1::PlannedComparison& planned,
                                                  v1::Night& night) {
  std::map<std::string, std::string> reasons;
  for (const v1::Comparison& comparison : ComparisonsOf(job, planned)) {
    const auto row = std::ranges::find_if(comparison.kernels(), HasWrongOutput);
    if (row == comparison.kernels().end() || !Works(comparison.candidate())) continue;
    reasons[comparison.candidate().label()] =
        fmt::format("the output of {} is wrong", ShortName(row->name()));
    v1::WrongLane& wrong = *night.add_wrong_lanes();
    wrong.set_job(job.summary.job());
    wrong.set_benchmark(planned.benchmark());
    wrong.set_arch(planned.arch());
    wrong.set_lane(comparison.candidate().label());
    wrong.set_right_lane(comparison.base().label());
  }
  return reasons;
}

}  // namespace

std::vector<v1::Reading> ReadingsOf(const StoredJob& job, v1::Night& night) {
  std::vector<v1::Reading> readings;
  // The benchmarks that lack results, keyed by lane and GPU, and by the reason.
  std::map<std::pair<std::string, std::string>, Strings> gaps;
  for (const v1::PlannedComparison& planned : job.plan.comparisons()) {
    const v1::RunSpec spec = SpecOf(job, planned);
    std::vector<Evidence> sides = SidesOf(job, planned);
    const std::map<std::string, std::string> wrong_lanes = NoteWrongLanes(job, planned, night);
    for (Evidence& side : sides) {
      if (!wrong_lanes.contains(side.side.label())) continue;
      side.side.set_state(v1::SIDE_STATE_BROKEN);
      side.side.set_reason(wrong_lanes.at(side.side.label()));
    }
    for (const Evidence& side : sides) {
      night.set_planned(night.planned() + 1);
      const std::string& target = planned.gpu().empty() ? planned.arch() : planned.gpu();
      const std::string lane = fmt::format("{} on {}", side.side.label(), target);
      if (const std::optional<std::string> why = WhyNoReading(side, sides)) {
        gaps[{lane, *why}].push_back(planned.benchmark());
        continue;
      }
      for (const v1::Finding& finding : side.build->findings()) {
        if (KindOf(finding) != FindingKind::kFailedBuild) continue;
        gaps[{lane, finding.text()}].push_back(planned.benchmark());
        if (std::ranges::count(night.partly_built(), planned.benchmark()) == 0)
          night.add_partly_built(planned.benchmark());
      }
      v1::Reading& reading = readings.emplace_back();
      *reading.mutable_entry() = EntryOf(job, planned, spec, side, night);
      if (Works(side.side)) AddFigures(side, spec, reading);
      night.set_covered(night.covered() + 1);
      night.set_results(night.results() + reading.rows_size());
      // Failures are filed under the total series, so it must exist even if nothing was timed.
      if (std::ranges::count(reading.rows(), MethodOf(SeriesKind::kTotal),
                             &v1::NamedFigures::method) > 0)
        continue;
      v1::NamedFigures& total = *reading.add_rows();
      total.set_name(kTotalName);
      total.set_method(MethodOf(SeriesKind::kTotal));
      total.set_unit("s");
    }
  }
  for (const auto& [gap, benchmarks] : gaps) {
    night.add_not_covered(fmt::format("{} with {}: {}",
                                      benchmarks.size() > kMaxNamedBenchmarks
                                          ? Count(benchmarks.size(), "benchmark")
                                          : fmt::to_string(fmt::join(benchmarks, ", ")),
                                      gap.first, gap.second));
  }
  for (const auto& [number, task] : job.tasks) {
    if (task.result.has_build() && !task.status.reused())
      night.set_compiled_builds(night.compiled_builds() + 1);
  }
  return readings;
}

}  // namespace warpwatch
