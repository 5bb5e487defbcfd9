// The collector of a replay process. It stops the program at each launch that the plan names, runs
// the experiments on it, and lets the program go on. After the last one, it ends the program.
#pragma once

#include <random>

#include "worker/replayer/call_gate.h"
#include "worker/replayer/stage.h"
#include "worker/tracer/modules.h"

namespace warpwatch {

class Replayer : public Collector {
 public:
  // All references must outlive it.
  Replayer(const TracerPlan& plan, int process, Recorder& recorder, Modules& modules);

  bool Wants(bool is_driver, std::string_view /*function*/) const override { return is_driver; }
  void OnEnter(const ApiCall& call) override;
  void OnExit(const ApiCall& call, int error) override;
  void OnKernel(const KernelRecord& kernel) override { durations_.Add(kernel); }

 private:
  struct Kernel {
    const KernelPlan* plan = nullptr;
    std::map<Shape, std::uint32_t> launches;
    // The launches that are yet to be replayed, by shape and ordinal.
    std::map<std::pair<Shape, std::uint32_t>, const LaunchPlan*> pending;
    bool skips_idle_repeats = false;
  };

  // The program's latest launch of a kernel in the plan.
  struct LastLaunch {
    // Its number among `writing_calls_`.
    std::uint64_t call = 0;
    std::string signature;
    // Whether it has been seen to change no memory. Repeating it is then of no effect.
    bool is_idle = false;
  };

  void OnLaunch(const ApiCall& call, const CapturedLaunch& launch);
  // `plan` is null if the only question is whether the launch is idle. Returns the answer to that.
  bool Replay(const ApiCall& call, const CapturedLaunch& launch, Kernel& kernel,
              const LaunchPlan* plan);
  void RunExperiments(Stage& stage, const LaunchPlan* plan);
  void GiveUp(Kernel& kernel, Obstacle obstacle, const Suspect& suspect);
  void ForgetContexts();
  bool IsDone() const;

  const TracerPlan& plan_;
  Recorder& recorder_;
  Modules& modules_;
  bool later_process_has_launches_ = false;
  CallGate gate_;
  Durations durations_;

  // It guards the rest. A replay needs no lock, since the closed gate keeps other threads away.
  std::mutex mutex_;
  // By traced name.
  std::map<std::string, Kernel> kernels_;
  Allocations allocations_;
  std::map<CUcontext, Device> devices_;
  std::map<CUfunction, CUfunc_cache> cache_configs_;
  int captures_ = 0;
  // The number of calls so far that may have written device memory, launches among them.
  std::uint64_t writing_calls_ = 0;
  LastLaunch last_launch_;
  std::mt19937 random_;
};

}  // namespace warpwatch
