// A kernel that is ready to launch: the control, or one load of a build.
#pragma once

#include "worker/replayer/checkpoint.h"
#include "worker/replayer/watchdog.h"

namespace warpwatch {

// The attributes that a program can set.
inline constexpr CUfunction_attribute kSettableAttributes[] = {
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
    CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
    CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
    CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE};

struct Instance {
  CUfunction function = nullptr;
  Suspect suspect;
  // Each module has its own globals. These transfers give a load the control's values, and give the
  // control what the load may have written.
  std::vector<Transfer> constants_in;
  std::vector<Transfer> variables_in;
  std::vector<Transfer> variables_out;
};

// The kernel as the program loaded it. Both methods throw ReplayError.
class Control {
 public:
  // `cache_config` is the preference that the program has set for the kernel.
  Control(const CapturedLaunch& launch, const KernelPlan& kernel, CUfunc_cache cache_config);

  const Instance& instance() const { return instance_; }
  // In the order of KernelPlan::globals.
  const std::vector<Region>& globals() const { return globals_; }

  // The build's kernel in `module`, with the attributes that the program gave the control.
  Instance Imitate(const BuildPlan& build, CUmodule module, bool is_referee) const;

 private:
  const KernelPlan& kernel_;
  CUfunc_cache cache_config_;
  Instance instance_;
  std::vector<Region> globals_;
};

}  // namespace warpwatch
