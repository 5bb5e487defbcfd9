// Runs the replay processes of a run, between its rounds of whole runs.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "worker/run/process_runner.h"
#include "worker/run/replay_rounds.h"

namespace warpwatch {

class Replays {
 public:
  // Sets the result's method. `programs` and `builds` will be parallel to its variants. All
  // arguments must outlive this object.
  Replays(const v1::RunSpec& spec, const std::vector<Program>& programs,
          const std::vector<v1::BuildResult>& builds, const RunFolder& folder,
          ProcessRunner& runner, Attempt& attempt, v1::RunResult& result);

  // Takes the result's last process, which is the first whole run of the variant at `position`.
  void Offer(int position, const Exit& exit, const Trace& trace);
  // Runs the first round of replay, once every variant has been offered.
  absl::Status Start();
  absl::Status ContinueWhileInDoubt();

  // False if replay at most compares outputs.
  bool times_kernels() const;

 private:
  absl::Status FinishRound();

  const v1::RunSpec& spec_;
  const std::vector<Program>& programs_;
  const std::vector<v1::BuildResult>& builds_;
  const RunFolder& folder_;
  ProcessRunner& runner_;
  Attempt& attempt_;
  v1::RunResult& result_;
  // The variants that can be replayed, and the position in result_.processes() of each one's first
  // whole run. Both are keyed by position in result_.variants().
  std::map<int, Contestant> contestants_;
  std::map<int, int> first_processes_;
  int host_position_ = 0;
  std::optional<ReplayRounds> rounds_;
};

}  // namespace warpwatch
