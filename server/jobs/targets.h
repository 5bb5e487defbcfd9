// Chooses the archs to build for and the GPU models to run on.
#pragma once

#include <string>
#include <vector>

#include "server/jobs/matching.h"

namespace warpwatch {

struct Target {
  std::string arch;
  // False: compile-only, and the rest is empty.
  bool timed = false;
  // A model, or the request's words for one that the fleet lacks.
  std::string gpu;
  Strings needs;
  // Of the workers that have it; empty and 0 if there are none.
  std::string cpu;
  int newest_cuda_major = 0;
  // Each different set of drivers that one of them has, those that are online first.
  std::vector<Strings> driver_sets;
};

// Choices made on the user's behalf are described in `notes`.
absl::StatusOr<std::vector<Target>> ChooseTargets(const v1::JobRequest& request, const Fleet& fleet,
                                                  Strings& notes);

}  // namespace warpwatch
