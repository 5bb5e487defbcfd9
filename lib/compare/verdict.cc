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

// The time to which a row's ratio applies. A metric that is not a time counts as one second.
double BaseSeconds(const v1::KernelComparison& row) {
  if (!row.has_metric()) return row.base_seconds();
  return row.metric().unit() == "s" ? row.metric().base() : 1;
}

// A worse row has a smaller key.
auto SortKey(const v1::KernelComparison& row) {
  // A kernel that ran on only one side counts with all of its time.
  const double seconds_lost = row.has_ratio() ? (row.ratio() - 1) * BaseSeconds(row)
                                              : row.base_seconds() + row.candidate_seconds();
  const double local_bytes_gained = LocalBytes(row.candidate()) - LocalBytes(row.base());
  const double occupancy_lost = row.base().occupancy() - row.candidate().occupancy();
  return std::tuple(Rank(row.verdict()), -seconds_lost, -local_bytes_gained, -occupancy_lost,
                    -row.findings_size());
}

auto SortKey(const v1::Comparison& comparison) {
  const v1::KernelComparison& first_row = comparison.kernels().empty()
                                              ? v1::KernelComparison::default_instance()
                                              : comparison.kernels(0);
  return std::pair(Rank(comparison.verdict()), SortKey(first_row));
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

bool HasWrongOutput(const v1::KernelComparison& row) {
  return row.verdict() == v1::VERDICT_BROKEN && row.output().candidate_wrong() &&
         !row.output().base_wrong();
}

void NoteOtherWork(const std::string& why, v1::Comparison& comparison) {
  AddFinding(comparison, FindingKind::kOtherWork, "the total GPU time proves nothing, since {}",
             why);
}

bool HasComparableTotal(const v1::Comparison& comparison) {
  return comparison.gpu_time().has_ratio() && !HasFinding(comparison, FindingKind::kOtherWork);
}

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
  return BadInput("\"{}\" is not a verdict; the verdicts are {}", text, fmt::join(names, ", "));
}

bool IsWorse(const v1::KernelComparison& a, const v1::KernelComparison& b) {
  return SortKey(a) < SortKey(b);
}

bool IsWorse(const v1::Comparison& a, const v1::Comparison& b) { return SortKey(a) < SortKey(b); }

const std::string& BaseNameOf(const v1::KernelComparison& row) {
  return row.base_name().empty() ? row.name() : row.base_name();
}

const v1::KernelComparison* FindRow(const v1::Comparison& comparison, const std::string& name) {
  for (const v1::KernelComparison& row : comparison.kernels()) {
    if (row.name() == name || BaseNameOf(row) == name) return &row;
  }
  return nullptr;
}

const v1::KernelComparison* FindRow(const v1::Comparison& comparison,
                                    const v1::KernelComparison& row) {
  return FindRow(comparison, BaseNameOf(row));
}

}  // namespace warpwatch
