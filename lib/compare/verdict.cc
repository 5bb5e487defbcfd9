#include "lib/compare/verdict.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "lib/compare/finding_kinds.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

constexpr std::array kWorstFirst = {
    v1::VERDICT_BROKEN,      v1::VERDICT_SLOWER,  v1::VERDICT_AT_RISK,   v1::VERDICT_INCONCLUSIVE,
    v1::VERDICT_UNSUPPORTED, v1::VERDICT_REMOVED, v1::VERDICT_ADDED,     v1::VERDICT_CHANGED_CODE,
    v1::VERDICT_FASTER,      v1::VERDICT_SAME,    v1::VERDICT_SAME_CODE, v1::VERDICT_NOT_MEASURED};

double LocalBytes(const v1::Resources& resources) {
  return 1.0 * resources.stack_bytes() + resources.spill_store_bytes() +
         resources.spill_load_bytes();
}

auto OrderOf(const v1::KernelComparison& kernel) {
  // A metric that is no time stands for a second.
  const double seconds = !kernel.has_metric()            ? kernel.base_seconds()
                         : kernel.metric().unit() == "s" ? kernel.metric().base()
                                                         : 1;
  const double lost = kernel.has_ratio() ? (kernel.ratio() - 1) * seconds
                                         : kernel.base_seconds() + kernel.candidate_seconds();
  return std::tuple(
      Rank(kernel.verdict()), -lost, LocalBytes(kernel.base()) - LocalBytes(kernel.candidate()),
      kernel.candidate().occupancy() - kernel.base().occupancy(), -kernel.findings_size());
}

}  // namespace

bool Works(const v1::Side& side) {
  return side.state() == v1::SIDE_STATE_COMPILED || side.state() == v1::SIDE_STATE_TIMED;
}

v1::Verdict VerdictOf(Answer answer) {
  if (answer == Answer::kWorse) return v1::VERDICT_SLOWER;
  if (answer == Answer::kBetter) return v1::VERDICT_FASTER;
  if (answer == Answer::kSame) return v1::VERDICT_SAME;
  return v1::VERDICT_INCONCLUSIVE;
}

v1::Verdict CompileOnlyVerdict(const v1::KernelComparison& row) {
  if (!row.has_base()) return v1::VERDICT_ADDED;
  if (!row.has_candidate()) return v1::VERDICT_REMOVED;
  if (std::ranges::any_of(row.findings(), IsRisk)) return v1::VERDICT_AT_RISK;
  if (!row.has_same_code()) return v1::VERDICT_NOT_MEASURED;
  return row.same_code() ? v1::VERDICT_SAME_CODE : v1::VERDICT_CHANGED_CODE;
}

int Rank(v1::Verdict verdict) {
  return static_cast<int>(std::ranges::find(kWorstFirst, verdict) - kWorstFirst.begin());
}

v1::Verdict WorseOf(v1::Verdict a, v1::Verdict b) { return Rank(b) < Rank(a) ? b : a; }

bool IsRegression(v1::Verdict verdict) { return Rank(verdict) <= Rank(v1::VERDICT_AT_RISK); }

std::string VerdictWords(v1::Verdict verdict) {
  if (verdict == v1::VERDICT_UNSPECIFIED) return "";
  std::string words = Lower(v1::Verdict_Name(verdict));
  words.erase(0, words.find('_') + 1);
  std::ranges::replace(words, '_', ' ');
  return words;
}

absl::StatusOr<v1::Verdict> ParseVerdict(const std::string& text) {
  Strings names;
  for (const v1::Verdict verdict : kWorstFirst) {
    const Strings words = Split(VerdictWords(verdict), " ");
    if (words == Split(Lower(text), "-_ ")) return verdict;
    names.push_back(fmt::to_string(fmt::join(words, "-")));
  }
  return BadInput("\"{}\" is not a verdict; they are {}", text, fmt::join(names, ", "));
}

bool IsWorse(const v1::KernelComparison& a, const v1::KernelComparison& b) {
  return OrderOf(a) < OrderOf(b);
}

bool IsWorse(const v1::Comparison& a, const v1::Comparison& b) {
  const auto order = [](const v1::Comparison& comparison) {
    return std::pair(Rank(comparison.verdict()),
                     OrderOf(comparison.kernels().empty() ? v1::KernelComparison::default_instance()
                                                          : comparison.kernels(0)));
  };
  return order(a) < order(b);
}

const v1::KernelComparison* FindRow(const v1::Comparison& comparison, const std::string& name) {
  const auto row = std::ranges::find(comparison.kernels(), name, &v1::KernelComparison::name);
  return row == comparison.kernels().end() ? nullptr : &*row;
}

}  // namespace warpwatch
