// The rules that turn evidence into a verdict, and the names and order of verdicts.
#pragma once

#include <algorithm>
#include <string>

#include "lib/stats/decision.h"
#include "lib/status/status.h"
#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

// Whether the side was compiled or timed.
bool Works(const v1::Side& side);

v1::Verdict VerdictOf(Answer answer);

// The verdict for a kernel that was not timed. The row's findings must be complete.
v1::Verdict CompileOnlyVerdict(const v1::KernelComparison& row);

// A smaller rank is a worse verdict.
int Rank(v1::Verdict verdict);
v1::Verdict WorseOf(v1::Verdict a, v1::Verdict b);
// Whether the verdict is broken, slower or at risk.
bool IsRegression(v1::Verdict verdict);

// Whether replay showed the kernel's output to be wrong with the candidate, and right with the
// base.
bool HasWrongOutput(const v1::KernelComparison& row);

// Records that the sides did different work. `why` completes a sentence after "since".
void NoteOtherWork(const std::string& why, v1::Comparison& comparison);

// Whether both sides have a total GPU time, and it is for the same work.
bool HasComparableTotal(const v1::Comparison& comparison);

// For example, "slower" or "at risk". Empty for VERDICT_UNSPECIFIED.
std::string VerdictWords(v1::Verdict verdict);

// Takes "at-risk", "at_risk" and "AT_RISK" alike.
absl::StatusOr<v1::Verdict> ParseVerdict(const std::string& text);

// Whether `a` is listed before `b`. The order is by verdict, then by time lost, local memory
// gained, occupancy lost and number of findings. Comparisons with one verdict are ordered by their
// first rows.
bool IsWorse(const v1::KernelComparison& a, const v1::KernelComparison& b);
bool IsWorse(const v1::Comparison& a, const v1::Comparison& b);

template <class Compared>
void SortWorstFirst(google::protobuf::RepeatedPtrField<Compared>& items) {
  std::stable_sort(items.pointer_begin(), items.pointer_end(),
                   [](const Compared* a, const Compared* b) { return IsWorse(*a, *b); });
}

// The name that the row's kernel has in the base.
const std::string& BaseNameOf(const v1::KernelComparison& row);

// The row of the kernel that has this name on either side, or null if there is none.
const v1::KernelComparison* FindRow(const v1::Comparison& comparison, const std::string& name);

// The row of the same kernel as `row`, which is from another comparison with the same base.
const v1::KernelComparison* FindRow(const v1::Comparison& comparison,
                                    const v1::KernelComparison& row);

}  // namespace warpwatch
