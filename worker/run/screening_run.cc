#include "worker/run/screening_run.h"

#include "lib/compare/screening.h"
#include "worker/run/guided_replay.h"

namespace warpwatch {

absl::Status Screen(RunState& run) {
  GuidedReplay replay(run);
  if (!replay.is_possible()) return absl::OkStatus();
  const v1::Effort& effort = run.spec.effort();
  // A kernel without a precision is screened only for its output.
  const bool timed = std::ranges::any_of(effort.focus().kernels(),
                                         [](const auto& kernel) { return kernel.precision() > 0; });
  replay.rounds().BeginFirstRound(timed, /*only_changed_code=*/false);
  RETURN_IF_ERROR(replay.FinishRound());
  while (std::cmp_less(replay.rounds().rounds(), effort.most_rounds()) &&
         run.runner.spent_seconds() < effort.budget_seconds()) {
    const auto builds = BuildsToScreenAgain(run.spec, run.result);
    if (builds.empty()) break;
    replay.rounds().BeginRound(builds);
    RETURN_IF_ERROR(replay.FinishRound());
  }
  return absl::OkStatus();
}

}  // namespace warpwatch
