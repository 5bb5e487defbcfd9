// The commands that build a folder with each build system that `warpwatch init` knows.
#pragma once

#include <span>

#include "lib/starter/project.h"

namespace warpwatch {

struct BuildSystem {
  const char* name;
  // The commands to try in that absolute folder, the most likely first. There are none if the
  // folder does not use the system.
  Strings (*commands)(const fs::path& folder, const Strings& targets);
};

// A system that generates another's files comes before it.
std::span<const BuildSystem> BuildSystems();

// Whether the folder's CMakeLists.txt can be configured without one above it.
bool IsCMakeProject(const fs::path& folder);
// The programs and libraries that it declares by name.
Strings CMakeTargetsIn(const fs::path& folder);

}  // namespace warpwatch
