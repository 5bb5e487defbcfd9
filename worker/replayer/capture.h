// Saves a launch to disk, in the form that share/bundle/replay.cc describes.
#pragma once

#include "worker/replayer/stage.h"

namespace warpwatch {

// Writes launch.txt, without its builds, and memory.bin to the plan's folder. Throws ReplayError.
void SaveLaunch(Stage& stage);

}  // namespace warpwatch
