// Plans the replay processes of a run, and takes in what they report.
#pragma once

#include <set>

#include "worker/run/launch_choice.h"
#include "worker/run/pairing.h"

namespace warpwatch {

class ReplayRounds {
 public:
  // Turns a path in a variant's artifact into one that the tracer can open.
  using Locator =
      std::function<absl::StatusOr<std::string>(std::uint32_t variant, const std::string& path)>;

  // `result` must have its guide, whose trace is `host.trace`. The obstacles that are found, now
  // and later, are added to it. All arguments must outlive this object.
  ReplayRounds(const v1::RunSpec& spec, const Contestant& host,
               std::span<const Contestant* const> others, v1::RunResult& result);

  // The first round compares outputs. If `only_changed_code`, it leaves out the kernels whose
  // builds are all the same.
  void BeginFirstRound(bool timed, bool only_changed_code);
  // `kernels` are indices into RunResult.kernel_names.
  void BeginRound(const std::set<std::uint32_t>& kernels);
  // The same, but each kernel keeps only these variants' builds, and the host's.
  void BeginRound(const std::map<std::uint32_t, std::set<std::uint32_t>>& builds);
  // A first round that only saves one launch. Returns the plan of its kernel, or null if some build
  // of that cannot be replayed.
  const KernelPlan* BeginCapture(const v1::ReplayedLaunch& launch, const CapturePlan& capture);
  int rounds() const { return rounds_; }

  // A round takes one process, and another after each that a failure cut short. The plan has no
  // kernels once the round is over.
  absl::StatusOr<TracerPlan> NextPlan(const Locator& locate);
  // The longest that a process with the last plan should take.
  absl::Duration TimeLimit() const;
  // Takes the trace of a process that followed the last plan.
  void Absorb(const Trace& trace, v1::Replay& replay);

 private:
  struct Kernel {
    PairedKernel paired;
    // An index into RunResult.kernel_names, and positions in the guide's samples.
    std::uint32_t index = 0;
    std::vector<int> samples;
    // The launches of this round, until a process has replayed them all.
    std::vector<ChosenLaunch> pending;
    // False if the run's focus leaves it out.
    bool is_wanted = true;
  };

  void NarrowToFocus();
  void KeepBuilds(std::set<std::uint32_t> variants, Kernel& kernel) const;
  void AddObstacle(const Kernel& kernel, std::uint32_t variant, Obstacle obstacle);
  void Drop(Kernel& kernel, const TracedObstacle& obstacle);
  bool IsCheaperThanWholeRuns() const;
  LaunchPlan PlanLaunch(const Kernel& kernel, const ChosenLaunch& chosen) const;

  const v1::RunSpec& spec_;
  const Contestant& host_;
  v1::RunResult& result_;
  const double guide_seconds_;
  // By the host's mangled name.
  std::map<std::string, Kernel> kernels_;
  int rounds_ = 0;
  int restarts_ = 0;
  bool timed_ = true;
  // The last plan's launches, by their IDs.
  std::vector<std::pair<Kernel*, ChosenLaunch>> planned_;
};

}  // namespace warpwatch
