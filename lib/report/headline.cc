#include "lib/report/headline.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/uncompared.h"
#include "lib/compare/verdict.h"
#include "lib/report/digest.h"
#include "lib/report/table.h"

namespace warpwatch {
namespace {

using ComparisonList = google::protobuf::RepeatedPtrField<v1::Comparison>;

constexpr std::size_t kMaxUncomparedNameWidth = 100;

// A finding that limits what a comparison's verdicts prove.
struct Caveat {
  FindingKind kind;
  // It completes the phrase "3 comparisons …".
  const char* text;
};

constexpr Caveat kCaveats[] = {
    {FindingKind::kNoEffect, "in which a variant's setting had no effect"},
    {FindingKind::kUnprovenEffect, "with no proof that the variant took effect"},
    {FindingKind::kDroppedArch, "in which a side lacks an arch of the project"},
    {FindingKind::kFailedBuild, "with an error in a build"},
    {FindingKind::kRefusedTrial, "with a rejected launch that was taken for an autotuner's trial"},
    {FindingKind::kOtherWork, "whose sides did different work, so that the total proves nothing"},
    {FindingKind::kQuick, "ended early, without final checks"},
};

// "2 slower, 14 same", without the kernels that are counted as not compared.
std::string CountVerdicts(const ComparisonList& comparisons) {
  constexpr int kFirstRank = -1;
  constexpr int kLastRank = std::numeric_limits<int>::max();
  // Keyed by rank and then by words, so that the worst comes first.
  std::map<std::pair<int, std::string>, int> counts;
  const auto count = [&](v1::Verdict verdict, const char* remark = "") {
    const std::string words =
        verdict == v1::VERDICT_UNSPECIFIED ? "with nothing to compare" : VerdictWords(verdict);
    ++counts[{Rank(verdict), words + remark}];
  };
  for (const v1::Comparison& comparison : comparisons) {
    if (IsBrokenWithoutVerdict(comparison)) {
      count(v1::VERDICT_BROKEN, comparison.has_candidate() ? " in the base" : "");
    } else if (comparison.kernels().empty() || IsWorseOnlyAsAWhole(comparison)) {
      count(comparison.verdict());
    }
    const std::set<std::string> uncompared = UncomparedKernels(comparison);
    for (const v1::KernelComparison& row : comparison.kernels()) {
      const bool was_compared = !WhyNotCompared(comparison, row).has_value();
      if (was_compared && row.verdict() == v1::VERDICT_NOT_MEASURED && !row.has_metric()) {
        count(row.verdict(), " (equal figures)");
      } else if (was_compared || !uncompared.contains(row.name())) {
        // A server of release 0.1.0 lists no kernel as uncompared.
        count(row.verdict());
      }
      if (!row.accepted().empty()) ++counts[{kLastRank, "accepted"}];
      if (HasFinding(row, FindingKind::kOverBudget)) ++counts[{kFirstRank, "over budget"}];
    }
  }
  Strings parts;
  for (const auto& [key, number] : counts)
    parts.push_back(fmt::format("{} {}", number, key.second));
  return fmt::to_string(fmt::join(parts, ", "));
}

// "not compared: 2 kernels that the suite excludes", or nothing if every kernel was compared.
std::string CountUncomparedKernels(const ComparisonList& comparisons) {
  std::map<std::string, std::size_t> counts;
  for (const v1::Comparison& comparison : comparisons) {
    for (const v1::Uncompared& group : comparison.uncompared())
      counts[group.text()] += group.kernels_size();
  }
  Strings parts;
  for (const auto& [text, count] : counts)
    parts.push_back(fmt::format("{} that {}", Count(count, "kernel"), text));
  return parts.empty() ? "" : fmt::format("not compared: {}", fmt::join(parts, ", "));
}

// "outputs: 1 wrong, 12 identical, 2 not compared", or nothing if none was to be compared.
std::string CountOutputs(const ComparisonList& comparisons) {
  // The worst state comes first.
  std::map<std::pair<v1::OutputState, std::string>, int, std::greater<>> counts;
  for (const v1::Comparison& comparison : comparisons) {
    for (const v1::KernelComparison& row : comparison.kernels()) {
      if (row.has_output()) ++counts[{row.output().state(), OutputWords(row)}];
    }
    for (const v1::Uncompared& group : comparison.outputs_uncompared())
      counts[{v1::OUTPUT_STATE_UNSPECIFIED, "not compared"}] += group.kernels_size();
  }
  Strings parts;
  for (const auto& [key, number] : counts)
    parts.push_back(fmt::format("{} {}", number, key.second));
  return parts.empty() ? "" : fmt::format("outputs: {}", fmt::join(parts, ", "));
}

// "2 kernels that the suite excludes (fill, check)".
std::string DescribeGroup(const v1::Uncompared& group, int max_names) {
  const int named = std::min(group.kernels_size(), max_names);
  Strings names;
  for (int i = 0; i < named; ++i)
    names.push_back(Elide(ShortName(group.kernels(i)), kMaxUncomparedNameWidth));
  const int more = group.kernels_size() - named;
  if (more > 0) names.back() += fmt::format(" and {} more", more);
  return fmt::format("{} that {} ({})", Count(group.kernels_size(), "kernel"), group.text(),
                     fmt::join(names, ", "));
}

}  // namespace

std::string HeadlineOf(const ComparisonList& comparisons) {
  Strings parts = {CountVerdicts(comparisons), CountOutputs(comparisons),
                   CountUncomparedKernels(comparisons)};
  for (const Caveat& caveat : kCaveats) {
    const auto count = std::ranges::count_if(comparisons, [&](const v1::Comparison& comparison) {
      return HasFinding(comparison, caveat.kind);
    });
    if (count > 0) parts.push_back(fmt::format("{} {}", Count(count, "comparison"), caveat.text));
  }
  std::erase(parts, "");
  return parts.empty() ? "nothing compared" : fmt::to_string(fmt::join(parts, "; "));
}

Strings CaveatsOf(const v1::Comparison& comparison) {
  Strings caveats;
  for (const Caveat& caveat : kCaveats) {
    if (caveat.kind != FindingKind::kDroppedArch && HasFinding(comparison, caveat.kind))
      caveats.push_back(fmt::format("a comparison {}", caveat.text));
  }
  return caveats;
}

Strings DescribeUncompared(const v1::Comparison& comparison, UncomparedGroups which,
                           int max_names) {
  std::set<std::string_view> rows;
  for (const v1::KernelComparison& row : comparison.kernels()) {
    if (WhyNotCompared(comparison, row) && !IsForeign(row)) rows.insert(row.name());
  }
  const auto has_row = [&](const std::string& name) { return rows.contains(name); };
  Strings lines;
  for (const v1::Uncompared& group : comparison.uncompared()) {
    if (which == UncomparedGroups::kWithoutRows && std::ranges::all_of(group.kernels(), has_row))
      continue;
    lines.push_back("not compared: " + DescribeGroup(group, max_names));
  }
  return lines;
}

Strings DescribeObstacles(const v1::Comparison& comparison, int max_names) {
  const auto has = [](const auto& groups, const v1::Uncompared& wanted) {
    return std::ranges::any_of(groups, [&](const v1::Uncompared& group) {
      return group.reason() == wanted.reason() &&
             std::ranges::equal(group.kernels(), wanted.kernels());
    });
  };
  Strings lines;
  for (const v1::Uncompared& group : comparison.not_replayed()) {
    const bool also_outputs = has(comparison.outputs_uncompared(), group);
    lines.push_back(fmt::format("timed by whole runs{}: {}",
                                also_outputs ? ", with outputs not compared" : "",
                                DescribeGroup(group, max_names)));
  }
  for (const v1::Uncompared& group : comparison.outputs_uncompared()) {
    if (!has(comparison.not_replayed(), group))
      lines.push_back("outputs not compared: " + DescribeGroup(group, max_names));
  }
  return lines;
}

}  // namespace warpwatch
