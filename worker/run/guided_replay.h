// Replay in a run that has no whole runs of its own, and takes its guide from its focus.
#pragma once

#include <list>

#include "worker/run/replays.h"

namespace warpwatch {

class GuidedReplay {
 public:
  // Copies the guide into the run's result. The base is the host.
  explicit GuidedReplay(RunState& run);

  // False if the base cannot run, or the guide is missing or malformed.
  bool is_possible() const { return rounds_.has_value(); }
  ReplayRounds& rounds() { return *rounds_; }
  absl::Status FinishRound() { return FinishReplayRound(run_, /*host_position=*/0, *rounds_); }

 private:
  RunState& run_;
  // The host comes first.
  std::list<Contestant> contestants_;
  std::optional<ReplayRounds> rounds_;
};

// Whether the focus has a guide with complete samples, to which all its launches refer.
bool HasUsableGuide(const v1::Focus& focus);

}  // namespace warpwatch
