// Runs the replay processes of a run, between its rounds of whole runs.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "worker/run/replay_rounds.h"
#include "worker/run/run_state.h"

namespace warpwatch {

// Runs processes of the host's program until the round that has been begun is over.
absl::Status FinishReplayRound(RunState& run, int host_position, ReplayRounds& rounds);

class Replays {
 public:
  // Sets the result's method.
  explicit Replays(RunState& run);

  // Takes the result's last process, which is the first whole run of the variant at `position`.
  void Offer(int position, const Exit& exit, const Trace& trace);
  // Runs the first round of replay, once every variant has been offered.
  absl::Status Start();
  absl::Status ContinueWhileInDoubt();

  // False if replay at most compares outputs.
  bool times_kernels() const;

 private:
  RunState& run_;
  v1::RunResult& result_;
  // The variants that can be replayed, and the position in result_.processes() of each one's first
  // whole run. Both are keyed by position in result_.variants().
  std::map<int, Contestant> contestants_;
  std::map<int, int> first_processes_;
  int host_position_ = 0;
  std::optional<ReplayRounds> rounds_;
};

}  // namespace warpwatch
