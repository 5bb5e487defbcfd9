#include "lib/compare/result_files.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include "lib/compare/compare.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/findings.h"
#include "lib/compare/verdict.h"
#include "lib/stats/decision.h"
#include "lib/text/text.h"
#include "lib/variants/differences.h"

namespace warpwatch {
namespace {

// One NVBench file cannot show how processes differ. They are taken to differ as much as its
// launches do, and by at least this.
constexpr double kLeastProcessNoise = 0.005;
constexpr double kAssumedFreedom = 12;

// By side.
using Rows = std::array<std::vector<const ResultRow*>, 2>;

std::map<std::string, Rows> RowsByName(const std::array<const ResultFiles*, 2>& sides) {
  // Several programs in one folder may use one name for different things.
  std::set<std::string> ambiguous;
  for (const ResultFiles* side : sides) {
    std::map<std::string, std::string> programs;
    for (const ResultFile& file : side->files) {
      for (const auto& [name, row] : file.rows) {
        if (programs.emplace(name, file.program).first->second != file.program)
          ambiguous.insert(name);
      }
    }
  }
  std::map<std::string, Rows> rows;
  for (const int side : {0, 1}) {
    for (const ResultFile& file : sides[side]->files) {
      for (const auto& [name, row] : file.rows) {
        rows[ambiguous.contains(name) ? file.program + ": " + name : name][side].push_back(&row);
      }
    }
  }
  return rows;
}

std::optional<Statistic> CommonStatistic(const Rows& rows) {
  std::map<Statistic, int> counts;
  int timed = 0;
  for (const auto& side : rows) {
    for (const ResultRow* row : side) {
      timed += row->seconds.empty() ? 0 : 1;
      for (const auto& entry : row->seconds) ++counts[entry.first];
    }
  }
  const auto common = std::ranges::find(counts, timed, &std::pair<const Statistic, int>::second);
  return common == counts.end() ? std::nullopt : std::optional(common->first);
}

class RunMaker {
 public:
  // Returns the number of samples on the side that has fewer.
  std::size_t Add(const std::string& name, const Rows& rows) {
    const std::optional<Statistic> statistic = CommonStatistic(rows);
    std::array<std::size_t, 2> counts{};
    double noise = 0;
    for (const int side : {0, 1}) {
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
    const std::size_t fewest = std::min(counts[0], counts[1]);
    if (noise > 0 && fewest < 3) {
      v1::KnownNoise& known = *spec.add_known_noise();
      known.set_name(name);
      known.set_variance(std::pow(std::max(noise, kLeastProcessNoise), 2));
      known.set_freedom(kAssumedFreedom);
    }
    return fewest;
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
void ExplainGaps(const Rows& rows, const std::array<const ResultFiles*, 2>& sides,
                 v1::KernelComparison& row) {
  if (!row.has_ratio()) {
    row.set_verdict(rows[0].empty()   ? v1::VERDICT_ADDED
                    : rows[1].empty() ? v1::VERDICT_REMOVED
                                      : v1::VERDICT_NOT_MEASURED);
  }
  for (const int side : {0, 1}) {
    const auto gap = std::ranges::max_element(rows[side], {}, [](const ResultRow* one) {
      return std::pair(one->failed, !one->gap.empty());
    });
    if (gap == rows[side].end() || (*gap)->gap.empty()) continue;
    const bool candidate_failed = side == 1 && (*gap)->failed;
    if (candidate_failed) row.set_verdict(v1::VERDICT_BROKEN);
    const bool both_failed = candidate_failed && std::ranges::any_of(rows[0], &ResultRow::failed);
    AddFinding(row, both_failed ? FindingKind::kFailedOnBoth : FindingKind::kNoTime, "in {}, {}",
               sides[side]->label, (*gap)->gap);
  }
}

}  // namespace

absl::StatusOr<v1::Comparison> CompareResultFiles(const ResultFiles& base,
                                                  const ResultFiles& candidate, double threshold) {
  const ResultFile& first = base.files.front();
  const ResultFile& second = candidate.files.front();
  if (first.tool != second.tool) {
    return BadInput("{} is from {} and {} from {}, which time differently", base.label, first.tool,
                    candidate.label, second.tool);
  }
  const std::array sides = {&base, &candidate};
  const std::map<std::string, Rows> rows = RowsByName(sides);
  if (std::ranges::none_of(
          rows, [](const auto& one) { return !one.second[0].empty() && !one.second[1].empty(); })) {
    return BadInput("{} and {} have no benchmark in common", base.label, candidate.label);
  }
  RunMaker maker;
  maker.spec.mutable_benchmark()->set_threshold(threshold);
  std::map<std::string, std::size_t> samples;
  for (const auto& [name, both] : rows) samples[name] = maker.Add(name, both);
  std::array<Evidence, 2> evidence;
  for (const std::uint32_t side : {0, 1}) {
    evidence[side] = {.run = &maker.run, .index = side};
    evidence[side].side.set_label(sides[side]->label);
    evidence[side].side.set_state(v1::SIDE_STATE_TIMED);
  }
  v1::Comparison comparison = Compare(evidence[0], &evidence[1], maker.spec);
  comparison.clear_findings();
  comparison.clear_environment();
  comparison.set_benchmark(first.program.empty() ? first.tool : first.program);
  comparison.set_gpu(second.gpu);
  if (first.gpu != second.gpu)
    *comparison.add_differences() = MakeDifference("GPU", first.gpu, second.gpu);

  std::map<std::string, v1::KernelComparison> compared;
  for (const v1::KernelComparison& row : comparison.kernels()) compared[row.name()] = row;
  std::vector<v1::KernelComparison> all;
  std::size_t fewest = kProcessesForAChange;
  for (const auto& [name, both] : rows) {
    v1::KernelComparison& row = all.emplace_back(compared[name]);
    row.set_name(name);
    row.mutable_metric()->set_unit("s");
    ExplainGaps(both, sides, row);
    if (row.verdict() == v1::VERDICT_INCONCLUSIVE) fewest = std::min(fewest, samples[name]);
  }
  std::ranges::stable_sort(all, [](const auto& a, const auto& b) { return IsWorse(a, b); });
  comparison.mutable_kernels()->Assign(all.begin(), all.end());
  comparison.set_verdict(all.front().verdict());
  if (fewest < kProcessesForAChange) {
    *comparison.add_findings() =
        MakeFinding(FindingKind::kLittleEvidence,
                    fmt::format("{} a side is too little evidence for any but large changes; {}",
                                Count(fewest, first.tool == "NVBench" ? "run" : "repetition"),
                                first.tool == "NVBench"
                                    ? "run each side 6 times, by turns, and compare the two folders"
                                    : "run each side with --benchmark_repetitions=10"));
  }
  return comparison;
}

}  // namespace warpwatch
