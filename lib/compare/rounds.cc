#include "lib/compare/rounds.h"

#include <algorithm>
#include <numeric>

#include "lib/compare/compare.h"
#include "lib/stats/decision.h"

namespace warpwatch {
namespace {

// An unpaired side will be compared with a run on another machine, so its own results cannot say
// when to stop.
constexpr int kUnpairedRounds = 8;
// An interval needs two processes a side, so these are run whatever the budget.
constexpr int kMinRounds = 2;
constexpr int kRoundsBeforeFirstDecision = 4;
constexpr int kMaxRounds = 30;
constexpr int kMaxThoroughRounds = 1000;
constexpr int kMaxReplays = 8;

// The mean duration of the run's replays, or else of its whole runs.
double SecondsPerProcess(const v1::RunResult& run, bool replays) {
  std::vector<double> seconds;
  for (const v1::ProcessRecord& process : run.processes()) {
    if (process.has_replay() == replays) seconds.push_back(process.wall_seconds());
  }
  return Mean(seconds);
}

double SecondsInReplays(const v1::RunResult& run) {
  const auto replays = std::ranges::count_if(run.processes(), &v1::ProcessRecord::has_replay);
  return static_cast<double>(replays) * SecondsPerProcess(run, /*replays=*/true);
}

Doubts DoubtsOf(const v1::RunSpec& spec, const v1::RunResult& run,
                std::span<const v1::BuildResult> builds) {
  std::vector<Evidence> sides;
  for (int i = 0; i < run.variants_size(); ++i) {
    if (run.variants(i).outcome() != v1::RUN_OUTCOME_MEASURED) continue;
    sides.push_back({.build = &builds[i], .run = &run, .index = run.variants(i).index()});
    sides.back().side.set_state(v1::SIDE_STATE_TIMED);
  }
  Doubts all;
  for (std::size_t i = 1; i < sides.size(); ++i) {
    const Doubts doubts = DoubtsBetween(sides[0], sides[i], spec);
    all.needs_whole_runs |= doubts.needs_whole_runs;
    all.in_focus |= doubts.in_focus;
    all.whole_runs = std::max(all.whole_runs, doubts.whole_runs);
    all.replays.insert(doubts.replays.begin(), doubts.replays.end());
  }
  return all;
}

}  // namespace

std::vector<int> OrderOfRound(int rounds_done, int variants) {
  std::vector<int> order(variants);
  std::iota(order.begin(), order.end(), 0);
  if (rounds_done % 2 == 1) std::ranges::reverse(order);
  return order;
}

bool WantsAnotherRound(const v1::RunSpec& spec, const v1::RunResult& run,
                       std::span<const v1::BuildResult> builds, int rounds_done,
                       double spent_seconds) {
  const v1::Effort& effort = spec.effort();
  const auto working =
      std::ranges::count(run.variants(), v1::RUN_OUTCOME_MEASURED, &v1::VariantRun::outcome);
  if (working == 0) return false;
  if (effort.rounds() > 0) return std::cmp_less(rounds_done, effort.rounds());
  if (rounds_done == 0) return true;
  if (run.method() == v1::METHOD_LAUNCH) return false;
  if (run.method() == v1::METHOD_AUTO && !DoubtsOf(spec, run, builds).needs_whole_runs)
    return false;
  if (rounds_done < kMinRounds) return true;
  // The other variants have failed, so there is nothing left to compare with.
  if (working == 1 && spec.variants_size() > 1) return false;
  if (effort.most_rounds() > 0 && std::cmp_greater_equal(rounds_done, effort.most_rounds()))
    return false;
  if (rounds_done >= (effort.thorough() ? kMaxThoroughRounds : kMaxRounds)) return false;
  const double seconds_per_round = (spent_seconds - SecondsInReplays(run)) / rounds_done;
  if (spent_seconds + seconds_per_round > effort.budget_seconds()) return false;
  if (spec.unpaired() && rounds_done < kUnpairedRounds) return true;
  // Drift cancels only over an even number of rounds.
  if (rounds_done % 2 == 1) return true;
  if (!effort.focus().kernels().empty()) return DoubtsOf(spec, run, builds).in_focus;
  if (rounds_done < kRoundsBeforeFirstDecision) return true;
  const bool any_doubt_counts = effort.thorough() || rounds_done < kMinProcessesForChange;
  return DoubtsOf(spec, run, builds).whole_runs >=
         (any_doubt_counts ? Doubt::kMinor : Doubt::kMaterial);
}

std::set<std::uint32_t> KernelsToReplayAgain(const v1::RunSpec& spec, const v1::RunResult& run,
                                             std::span<const v1::BuildResult> builds,
                                             int replays_done, double spent_seconds) {
  const v1::Effort& effort = spec.effort();
  if (replays_done >= kMinRounds) {
    int most = effort.thorough() ? kMaxThoroughRounds : kMaxReplays;
    if (effort.most_rounds() > 0) most = std::min(most, static_cast<int>(effort.most_rounds()));
    const double seconds = spent_seconds + SecondsPerProcess(run, /*replays=*/true);
    if (replays_done >= most || seconds > effort.budget_seconds()) return {};
  }
  return DoubtsOf(spec, run, builds).replays;
}

}  // namespace warpwatch
