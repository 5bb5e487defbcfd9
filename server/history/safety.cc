#include "server/history/safety.h"

#include <set>

#include "lib/compare/uncompared.h"
#include "lib/compare/verdict.h"
#include "lib/schedule/dates.h"
#include "lib/variants/differences.h"

namespace warpwatch {
namespace {

struct Tally {
  void Add(const v1::Comparison& comparison) {
    const auto worse_rows = std::ranges::count_if(
        comparison.kernels(), [](const auto& row) { return IsRegression(row.verdict()); });
    // A broken benchmark counts once, and so does one that is slower only as a whole.
    const bool counts_once = !Works(comparison.candidate()) || worse_rows == 0;
    if (IsRegression(comparison.verdict())) worse += counts_once ? 1 : worse_rows;
    if (!Works(comparison.base())) {
      ++unmatched;
    } else if (comparison.base().state() != v1::SIDE_STATE_TIMED ||
               comparison.candidate().state() != v1::SIDE_STATE_TIMED) {
      ++untimed;
    }
    if (comparison.gpu_time().verdict() == v1::VERDICT_INCONCLUSIVE) ++undecided;
    const v1::Uncompared lacking = MakeUncompared(UncomparedReason::kOnlyInEarlierImports, {});
    if (std::ranges::count(comparison.uncompared(), lacking.reason(), &v1::Uncompared::reason) > 0)
      ++unmatched;
    for (const v1::KernelComparison& row : comparison.kernels()) {
      // A kernel that neither side launched does not bear on a benchmark's time.
      const bool ran = row.has_metric() || row.has_base_seconds() || row.has_candidate_seconds();
      if (row.verdict() == v1::VERDICT_SAME || row.verdict() == v1::VERDICT_FASTER) {
        ++no_worse;
      } else if (row.verdict() == v1::VERDICT_INCONCLUSIVE) {
        ++undecided;
      } else if (ran) {
        ++unmatched;
      }
    }
  }

  std::int64_t worse = 0;
  int no_worse = 0;
  int undecided = 0;
  // Kernels or benchmarks that have a time on only one side.
  int unmatched = 0;
  int untimed = 0;
};

bool IsMeant(const v1::Difference& difference, const v1::Entry& candidate, bool between_lanes) {
  if (!between_lanes) return IsAlong(difference, AxisId::kToolkit);
  if (IsAlong(difference, AxisId::kSource) || difference.what() == kWorkloadDifference)
    return false;
  if (candidate.job() != 0 || difference.what() == kLaneDifference) return true;
  // Only its name tells what an imported lane stands for, as "cuda 12" or "r580" does.
  const std::string major_version = difference.to().substr(0, difference.to().find('.'));
  return candidate.track().lane().find(major_version) != std::string::npos;
}

Strings CaveatsOf(const Pairing& pairing, const v1::CompareHistoryResponse& compared,
                  bool between_lanes, absl::Time now) {
  std::set<std::string> unlike;
  for (int i = 0; i < compared.comparisons_size(); ++i) {
    for (const v1::Difference& difference : compared.comparisons(i).differences()) {
      if (!IsMeant(difference, pairing.pairs[i].candidate, between_lanes))
        unlike.insert(fmt::format("the {} differs too", difference.what()));
    }
  }
  Strings caveats(unlike.begin(), unlike.end());
  if (!compared.notes().empty())
    caveats.push_back(Count(compared.notes_size(), "benchmark") + " not compared");
  absl::Time oldest = now;
  for (const auto& [base, candidate] : pairing.pairs)
    oldest = std::min({oldest, ToTime(base.time()), ToTime(candidate.time())});
  if (now - oldest > kMaxRecentAge)
    caveats.push_back(fmt::format("results up to {} days old", (now - oldest) / absl::Hours(24)));
  return caveats;
}

}  // namespace

Safety AssessSafety(const Pairing& pairing, const v1::CompareHistoryResponse& compared,
                    bool between_lanes, absl::Time now) {
  Tally tally;
  for (const v1::Comparison& comparison : compared.comparisons()) tally.Add(comparison);
  const Strings caveats = CaveatsOf(pairing, compared, between_lanes, now);
  if (tally.worse > 0) return {Colour::kRed, fmt::format("{} worse", tally.worse), caveats};
  if (tally.undecided > 0) return {Colour::kYellow, "undecided", caveats};
  if (tally.untimed > 0)
    return {Colour::kYellow, tally.no_worse > 0 ? "partly timed" : "compiled only", caveats};
  if (tally.no_worse == 0) return {Colour::kPlain, "not compared", caveats};
  if (tally.unmatched > 0) return {Colour::kYellow, "partly compared", caveats};
  if (!caveats.empty()) return {Colour::kYellow, "nothing worse, but", caveats};
  return {Colour::kGreen, "nothing worse", caveats};
}

}  // namespace warpwatch
