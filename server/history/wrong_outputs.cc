#include "server/history/wrong_outputs.h"

#include "lib/compare/verdict.h"
#include "server/jobs/report.h"

namespace warpwatch {
namespace {

// A night does not replay a kernel whose code is that of the lane it is compared with.
bool AgreesWithBase(const v1::KernelComparison& row) {
  const v1::OutputState state = row.output().state();
  return state == v1::OUTPUT_STATE_IDENTICAL || state == v1::OUTPUT_STATE_ROUNDING ||
         (!row.has_output() && row.same_code());
}

}  // namespace

absl::StatusOr<v1::Comparison> ComparisonOfLane(Database& database, const v1::Entry& entry) {
  if (entry.job() == 0) return v1::Comparison();
  const auto job = LoadJob(database, entry.job(), /*with_results=*/true);
  if (absl::IsNotFound(job.status()) || (job.ok() && job->archived)) return v1::Comparison();
  RETURN_IF_ERROR(job);
  const v1::Track& track = entry.track();
  for (const v1::PlannedComparison& planned : job->plan.comparisons()) {
    if (planned.benchmark() != track.benchmark() || planned.arch() != track.arch()) continue;
    for (const v1::Comparison& comparison : ComparisonsOf(*job, planned)) {
      if (comparison.candidate().label() == track.lane() && Works(comparison.base()))
        return comparison;
    }
  }
  return v1::Comparison();
}

bool ClearsWrongOutputs(const v1::Comparison& earlier, const v1::Comparison& later) {
  const auto is_launched_and_unproven = [](const v1::KernelComparison& row) {
    return row.candidate_launches() > 0 && !AgreesWithBase(row);
  };
  return std::ranges::all_of(earlier.kernels(), [&](const v1::KernelComparison& wrong) {
    if (!HasWrongOutput(wrong)) return true;
    if (later.base().state() != v1::SIDE_STATE_TIMED) return false;
    if (const v1::KernelComparison* row = FindRow(later, wrong)) {
      // The base may now be another lane, with the same wrong code.
      const bool is_unchanged =
          !wrong.code_digest().empty() && row->code_digest() == wrong.code_digest();
      return AgreesWithBase(*row) && !is_unchanged;
    }
    // It may have been renamed to any of the kernels that are new.
    return std::ranges::none_of(later.kernels(), [&](const v1::KernelComparison& row) {
      return FindRow(earlier, row) == nullptr && is_launched_and_unproven(row);
    });
  });
}

}  // namespace warpwatch
