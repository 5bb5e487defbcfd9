// One launch of the program, stopped with its memory saved, on which any build of the kernel can be
// run. Every method throws ReplayError.
#pragma once

#include "worker/replayer/durations.h"
#include "worker/replayer/instance.h"
#include "worker/replayer/output_difference.h"

namespace warpwatch {

class Stage {
 public:
  struct Setting {
    const CapturedLaunch& launch;
    const KernelPlan& kernel;
    double expected_ns;
    std::vector<Region> allocated;
    CUfunc_cache cache_config;
    Device& device;
    Durations& durations;
    Watchdog& watchdog;
    // Stage keeps this true while memory differs from what the program left.
    bool& memory_is_altered;
  };

  explicit Stage(const Setting& setting);

  const KernelPlan& kernel() const { return setting_.kernel; }
  const CapturedLaunch& launch() const { return setting_.launch; }
  const std::vector<Region>& globals() const { return control_.globals(); }
  const Reach& reach() const { return reach_; }
  const Instance& control() const { return control_.instance(); }
  Instance Load(const BuildPlan& build, std::uint32_t number) const;
  Instance LoadReferee(const BuildPlan& build) const;

  // Launches the instance once, and restores memory. Each call leaves other values in shared memory
  // beforehand, so that a kernel that reads them does not repeat itself.
  Output RunOnce(const Instance& instance, bool keep_contents, bool disturbed = false);

  // The duration in nanoseconds of RunOnce's last undisturbed launch of the instance, if any.
  std::optional<double> ColdDurationOf(const Instance& instance) const;

  // Launches the instance several times in a row, and returns the durations. Only the chunks that
  // RunOnce has seen change are restored in between, and Restore must follow.
  std::vector<double> RunRepeatedly(const Instance& instance, int launches);
  void Restore();

  // Whether any call of RunOnce has changed memory.
  bool has_changed_memory() const { return !written_.empty(); }
  // Whether the program's launch would change nothing, and nor would a repeat of it. The control
  // must have been run.
  bool IsIdle() const;

  std::vector<DifferenceReport> Differences(const Output& actual, const Output& expected) const {
    return FindDifferences(actual, expected, checkpoint_, reach_);
  }

 private:
  // Returns the launches' durations.
  std::vector<double> Wait(const Instance& instance, int launches) const;
  bool IsControl(const Instance& instance) const { return instance.function == control().function; }
  void Undo(const Changes& changes);

  const Setting& setting_;
  CUstream stream_;
  const Control control_;
  const Reach reach_;
  const Checkpoint checkpoint_;
  Changes written_;
  std::map<CUfunction, double> cold_ns_;
  bool control_writes_ = false;
  std::uint32_t runs_ = 0;
};

}  // namespace warpwatch
