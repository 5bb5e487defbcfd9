#include "client/job/outcome.h"

#include <map>

#include <fmt/ranges.h>
#include <algorithm>
#include <array>
#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"

namespace warpwatch {
namespace {

using Comparisons = google::protobuf::RepeatedPtrField<v1::Comparison>;

// The benchmarks that fail under every variant that is supported.
Strings BrokenEverywhere(const Comparisons& comparisons) {
  std::map<std::string, std::set<v1::SideState>> states;
  for (const v1::Comparison& comparison : comparisons) {
    if (HasFinding(comparison, FindingKind::kKnownFault)) continue;
    states[comparison.benchmark()].insert(comparison.base().state());
    if (comparison.has_candidate()) {
      states[comparison.benchmark()].insert(comparison.candidate().state());
    }
  }
  Strings benchmarks;
  // When result files are compared, each benchmark is a row of one comparison.
  for (const v1::Comparison& comparison : comparisons) {
    for (const v1::KernelComparison& row : comparison.kernels()) {
      if (HasFinding(row, FindingKind::kFailedOnBoth)) benchmarks.push_back(row.name());
    }
  }
  for (auto& [benchmark, seen] : states) {
    seen.erase(v1::SIDE_STATE_UNSUPPORTED);
    if (seen == std::set{v1::SIDE_STATE_BROKEN}) benchmarks.push_back(benchmark);
  }
  return benchmarks;
}

bool GotWorse(const v1::Comparison& comparison, const FailOn& fail_on) {
  return FailsAsAWhole(comparison, fail_on) ||
         std::ranges::any_of(comparison.kernels(),
                             [&](const auto& row) { return Fails(row, fail_on); });
}

bool WasLeftUndone(const v1::Comparison& comparison) {
  return std::ranges::any_of(std::array{comparison.base().state(), comparison.candidate().state()},
                             [](v1::SideState state) {
                               return state == v1::SIDE_STATE_ABORTED ||
                                      state == v1::SIDE_STATE_UNFINISHED;
                             });
}

// Two build logs with equal resource usage get the verdict "not measured", but they were compared.
bool ComparesBuildLogs(const v1::Comparison& comparison) {
  return comparison.base().state() == v1::SIDE_STATE_COMPILED &&
         comparison.candidate().state() == v1::SIDE_STATE_COMPILED && !comparison.kernels().empty();
}

bool WasCompared(const v1::Comparison& comparison) {
  // A job with a single variant has nothing to compare, so it is enough that the variant works.
  if (!comparison.has_candidate()) return Works(comparison.base());
  if (comparison.verdict() == v1::VERDICT_NOT_MEASURED) return ComparesBuildLogs(comparison);
  return comparison.verdict() != v1::VERDICT_UNSUPPORTED;
}

// Returns the labels of the variants that no benchmark could compare.
Strings ComparedNowhere(const Comparisons& comparisons) {
  std::set<std::string> wanted, compared;
  for (const v1::Comparison& comparison : comparisons) {
    const v1::Side& subject =
        comparison.has_candidate() ? comparison.candidate() : comparison.base();
    wanted.insert(subject.label());
    if (WasCompared(comparison)) {
      compared.insert({comparison.base().label(), comparison.candidate().label()});
    }
  }
  Strings labels;
  std::ranges::set_difference(wanted, compared, std::back_inserter(labels));
  return labels;
}

}  // namespace

absl::StatusOr<FailOn> ParseFailOn(const Strings& words) {
  if (words.empty()) return FailOn{{v1::VERDICT_SLOWER, v1::VERDICT_BROKEN, v1::VERDICT_AT_RISK}};
  FailOn fail_on;
  for (const std::string& word : words) {
    if (Lower(word) == "none") continue;
    if (Split(Lower(word), "-_ ") == Strings{"high", "risk"}) {
      fail_on.high_risk = true;
      continue;
    }
    if (Split(Lower(word), "-_ ") == Strings{"dropped", "arch"}) {
      fail_on.dropped_arch = true;
      continue;
    }
    const auto verdict = ParseVerdict(word);
    if (!verdict.ok())
      return BadInput("--fail-on: {}; or give high-risk, dropped-arch or none",
                      Message(verdict.status()));
    fail_on.verdicts.insert(*verdict);
  }
  return fail_on;
}

Outcome OutcomeOf(const v1::GetReportResponse& report, const FailOn& fail_on) {
  const Comparisons& comparisons = report.comparisons();
  if (const Strings broken = BrokenEverywhere(comparisons); !broken.empty()) {
    return {kExitBadInput, fmt::format("{} failed under every variant", fmt::join(broken, ", "))};
  }
  if (std::ranges::any_of(comparisons,
                          [&](const auto& comparison) { return GotWorse(comparison, fail_on); })) {
    return {kExitRegression};
  }
  if (std::ranges::any_of(comparisons, WasLeftUndone)) {
    if (report.summary().state() == v1::JOB_STATE_CANCELLED)
      return {kExitFarmFailure, "the job was cancelled"};
    return {kExitFarmFailure, "the farm could not do all of the work"};
  }
  if (const Strings labels = ComparedNowhere(comparisons); !labels.empty()) {
    return {kExitFarmFailure,
            fmt::format("nothing could be compared for {}", fmt::join(labels, ", "))};
  }
  return {};
}

}  // namespace warpwatch
