// Times each load of each build, and the control, on a stopped launch.
#pragma once

#include <random>

#include "worker/replayer/stage.h"

namespace warpwatch {

// The control must have been run once on `stage`, which shows what to restore between launches.
// `report` must have an entry for each of the kernel's builds. Throws ReplayError.
void TimeBuilds(Stage& stage, const LaunchPlan& plan, std::mt19937& random, LaunchReport& report);

}  // namespace warpwatch
