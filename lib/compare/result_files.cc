#include "lib/compare/result_files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "lib/compare/compare.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/series.h"
#include "lib/compare/uncompared.h"
#include "lib/compare/verdict.h"
#include "lib/stats/decision.h"
#include "lib/text/text.h"
#include "lib/variants/differences.h"

namespace warpwatch {
namespace {

// One NVBench file cannot show how times vary between processes. With fewer files than
// kMinSamplesForNoise, processes are assumed to vary as much as the launches within one process,
// and by at least kMinProcessNoise.
constexpr std::size_t kMinSamplesForNoise = 3;
constexpr double kMinProcessNoise = 0.005;
constexpr double kAssumedDegreesOfFreedom = 12;
// With fewer samples than this on the two sides together, and no spread within a process either,
// the noise is assumed to be kUnmeasuredNoise. That is Google Benchmark's default of one
// repetition.
constexpr std::size_t kMinTotalSamples = 4;
constexpr double kUnmeasuredNoise = 0.05;

// One benchmark's row in each file, indexed by side.
using Rows = std::array<std::vector<const ResultRow*>, 2>;

std::map<std::string, Rows> RowsByName(const std::array<const ResultFiles*, 2>& sides) {
  // Several programs in one folder may use one name for different things.
  std::set<std::string> ambiguous;
  for (const ResultFiles* side : sides) {
    std::map<std::string, std::string> programs;
    for (const ResultFile& file : side->files) {
      for (const auto& [name, row] : file.rows) {
        programs.emplace(name, file.program);
        if (programs.at(name) != file.program) ambiguous.insert(name);
      }
    }
  }
  std::map<std::string, Rows> rows;
  for (const int side : kBothSides) {
    for (const ResultFile& file : sides[side]->files) {
      for (const auto& [name, row] : file.rows) {
        const std::string key = ambiguous.contains(name) ? file.program + ": " + name : name;
        rows[key][side].push_back(&row);
      }
    }
  }
  return rows;
}

// The most preferred statistic that every timed row has.
std::optional<Statistic> CommonStatistic(const Rows& rows) {
  std::map<Statistic, int> counts;
  int timed = 0;
  for (const auto& side : rows) {
    for (const ResultRow* row : side) {
      if (!row->seconds.empty()) ++timed;
      for (const auto& entry : row->seconds) ++counts[entry.first];
    }
  }
  for (const auto& [statistic, count] : counts) {
    if (count == timed) return statistic;
  }
  return std::nullopt;
}

// Presents the files' times as the metrics of a run, which Compare can judge.
class SyntheticRun {
 public:
  // Returns the number of samples on the side that has fewer.
  std::size_t Add(const std::string& name, const Rows& rows) {
    const std::optional<Statistic> statistic = CommonStatistic(rows);
    std::array<std::size_t, 2> counts{};
    double noise = 0;
    for (const int side : kBothSides) {
      for (const ResultRow* row : rows[side]) {
        if (!statistic || row->seconds.empty()) continue;
        noise = std::max(noise, row->noise);
        for (const double seconds : row->seconds.at(*statistic)) {
          v1::MetricSample& sample = *Process(side, counts[side]++).add_metrics();
          sample.set_name(name);
          sample.set_value(seconds);
          sample.set_unit("s");
        }
      }
    }
    const std::size_t min_samples = std::min(counts[kBaseSide], counts[kCandidateSide]);
    if (noise == 0 && counts[kBaseSide] + counts[kCandidateSide] < kMinTotalSamples)
      noise = kUnmeasuredNoise;
    if (noise > 0 && min_samples < kMinSamplesForNoise) {
      v1::KnownNoise& known = *spec.add_known_noise();
      known.set_name(name);
      known.set_variance(std::pow(std::max(noise, kMinProcessNoise), 2));
      known.set_freedom(kAssumedDegreesOfFreedom);
    }
    return min_samples;
  }

  v1::RunSpec spec;
  v1::RunResult run;

 private:
  v1::ProcessRecord& Process(int side, std::size_t number) {
    if (processes_[side].size() == number) {
      processes_[side].push_back(run.add_processes());
      processes_[side].back()->set_variant(side);
    }
    return *processes_[side][number];
  }

  std::array<std::vector<v1::ProcessRecord*>, 2> processes_;
};

// A row that a file lists without a time was neither added nor removed.
void ExplainMissingTimes(const Rows& rows, const std::array<const ResultFiles*, 2>& sides,
                         v1::KernelComparison& row) {
  if (!row.has_ratio()) {
    if (rows[kBaseSide].empty()) {
      row.set_verdict(v1::VERDICT_ADDED);
    } else if (rows[kCandidateSide].empty()) {
      row.set_verdict(v1::VERDICT_REMOVED);
    } else {
      row.set_verdict(v1::VERDICT_NOT_MEASURED);
    }
  }
  for (const int side : kBothSides) {
    // A failure is reported in preference to any other reason for a missing time.
    const auto gap = std::ranges::max_element(rows[side], {}, [](const ResultRow* result) {
      return std::pair(result->failed, !result->gap.empty());
    });
    if (gap == rows[side].end() || (*gap)->gap.empty()) continue;
    const bool candidate_failed = side == kCandidateSide && (*gap)->failed;
    if (candidate_failed) row.set_verdict(v1::VERDICT_BROKEN);
    const bool both_failed =
        candidate_failed && std::ranges::any_of(rows[kBaseSide], &ResultRow::failed);
    AddFinding(row, both_failed ? FindingKind::kFailedOnBoth : FindingKind::kNoTime, "in {}, {}",
               sides[side]->label, (*gap)->gap);
  }
}

void AddLittleEvidence(BenchmarkTool tool, std::size_t samples, v1::Comparison& comparison) {
  const bool nvbench = tool == BenchmarkTool::kNvbench;
  const char* advice =
      nvbench ? "run each side 6 times, alternating between them, and compare the two folders"
              : "run each side with --benchmark_repetitions=10";
  AddFinding(comparison, FindingKind::kLittleEvidence,
             "{} a side is too little evidence for any but large changes; {}",
             Count(samples, nvbench ? "run" : "repetition"), advice);
}

using ResultsByGpu = std::map<std::string, ResultFiles>;

ResultsByGpu GroupByGpu(const ResultFiles& side) {
  ResultsByGpu groups;
  for (const ResultFile& file : side.files) {
    groups[file.gpu].label = side.label;
    groups[file.gpu].files.push_back(file);
  }
  return groups;
}

std::string GpusOf(const ResultsByGpu& side) {
  Strings models;
  for (const auto& [model, results] : side) models.push_back(model);
  return fmt::format("{} ran on {}", side.begin()->second.label, fmt::join(models, ", "));
}

// Counts the benchmarks that `side` ran on GPU models that the other side lacks.
void AddUncomparedGpus(const ResultsByGpu& side, const ResultsByGpu& other,
                       v1::Comparison& comparison) {
  for (const auto& [model, results] : side) {
    if (other.contains(model)) continue;
    std::set<std::string> names;
    for (const ResultFile& file : results.files) {
      for (const auto& [name, row] : file.rows) names.insert(name);
    }
    v1::Uncompared& group = *comparison.add_uncompared();
    group = MakeUncompared(UncomparedReason::kOtherGpu, {names.begin(), names.end()});
    group.set_text(fmt::format("only {} ran on {}", results.label, model));
  }
}

}  // namespace

absl::StatusOr<v1::Comparison> CompareResultFiles(const ResultFiles& base,
                                                  const ResultFiles& candidate, double threshold) {
  const ResultFile& first = base.files.front();
  const ResultFile& second = candidate.files.front();
  if (first.tool != second.tool) {
    return BadInput("{} is from {} and {} from {}, which time differently", base.label,
                    NameOf(first.tool), candidate.label, NameOf(second.tool));
  }
  const std::array sides = {&base, &candidate};
  const std::map<std::string, Rows> rows = RowsByName(sides);
  const auto is_on_both_sides = [](const auto& entry) {
    const Rows& by_side = entry.second;
    return !by_side[kBaseSide].empty() && !by_side[kCandidateSide].empty();
  };
  if (std::ranges::none_of(rows, is_on_both_sides)) {
    return BadInput("{} and {} have no benchmark in common", base.label, candidate.label);
  }
  SyntheticRun synthetic;
  synthetic.spec.mutable_benchmark()->set_threshold(threshold);
  std::map<std::string, std::size_t> samples;
  for (const auto& [name, both] : rows) samples[name] = synthetic.Add(name, both);
  std::array<Evidence, 2> evidence;
  for (const std::uint32_t side : kBothSides) {
    evidence[side] = {.run = &synthetic.run, .index = side};
    evidence[side].side.set_label(sides[side]->label);
    evidence[side].side.set_state(v1::SIDE_STATE_TIMED);
  }
  v1::Comparison comparison =
      Compare(evidence[kBaseSide], &evidence[kCandidateSide], synthetic.spec);
  comparison.clear_findings();
  comparison.clear_environment();
  comparison.set_benchmark(first.program.empty() ? NameOf(first.tool) : first.program);
  comparison.set_gpu(second.gpu);
  if (first.gpu != second.gpu)
    *comparison.add_differences() = MakeDifference("GPU", first.gpu, second.gpu);

  std::map<std::string, v1::KernelComparison> compared;
  for (const v1::KernelComparison& row : comparison.kernels()) compared[row.name()] = row;
  comparison.clear_kernels();
  std::size_t min_samples = kMinProcessesForChange;
  for (const auto& [name, both] : rows) {
    v1::KernelComparison& row = *comparison.add_kernels();
    row = compared[name];
    row.set_name(name);
    row.mutable_metric()->set_unit("s");
    ExplainMissingTimes(both, sides, row);
    if (row.verdict() == v1::VERDICT_INCONCLUSIVE)
      min_samples = std::min(min_samples, samples[name]);
  }
  SortWorstFirst(*comparison.mutable_kernels());
  comparison.set_verdict(comparison.kernels(0).verdict());
  if (min_samples < kMinProcessesForChange) AddLittleEvidence(first.tool, min_samples, comparison);
  return comparison;
}

absl::StatusOr<v1::GetReportResponse> CompareResultsByGpu(const ResultFiles& base,
                                                          const ResultFiles& candidate,
                                                          double threshold) {
  const ResultsByGpu before = GroupByGpu(base);
  const ResultsByGpu after = GroupByGpu(candidate);
  v1::GetReportResponse report;
  if (before.size() == 1 && after.size() == 1) {
    ASSIGN_OR_RETURN(*report.add_comparisons(), CompareResultFiles(base, candidate, threshold));
    return report;
  }
  for (const auto& [model, results] : before) {
    if (!after.contains(model)) continue;
    ASSIGN_OR_RETURN(*report.add_comparisons(),
                     CompareResultFiles(results, after.at(model), threshold));
  }
  if (report.comparisons().empty())
    return BadInput("the sides have no GPU in common: {}, and {}", GpusOf(before), GpusOf(after));
  SortWorstFirst(*report.mutable_comparisons());
  AddUncomparedGpus(before, after, *report.mutable_comparisons(0));
  AddUncomparedGpus(after, before, *report.mutable_comparisons(0));
  return report;
}

}  // namespace warpwatch
