// Runs each build on a stopped launch, and reports how their outputs differ. It only gathers
// evidence: lib/compare/outputs.h draws the conclusions.
#pragma once

#include "worker/replayer/stage.h"

namespace warpwatch {

// `report` must have an entry for each of the kernel's builds. Throws ReplayError.
void CompareOutputs(Stage& stage, const LaunchPlan& plan, LaunchReport& report);

}  // namespace warpwatch
