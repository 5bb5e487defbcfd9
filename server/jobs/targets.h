// Chooses the archs to build for and the GPU models to run on.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "server/jobs/matching.h"

namespace warpwatch {

struct Target {
  std::string arch;
  // If this is false, the target is compile-only and the fields below are empty.
  bool timed = false;
  // A GPU model's name, or what --gpu said if the fleet has no such model.
  std::string gpu;
  // The capabilities that a slot must offer to run on that GPU.
  Strings needs;
  // The kind of CPU and the newest driver's CUDA version, among the workers that have the GPU. They
  // are empty and 0 if no worker has it.
  std::string cpu;
  int newest_cuda_major = 0;
  // The distinct sets of drivers that those workers have. The sets of online workers come first.
  std::vector<Strings> driver_sets;
  // What each of their GPUs offers.
  std::set<Strings> offers;
};

// Choices made on the user's behalf are described in `notes`.
absl::StatusOr<std::vector<Target>> ChooseTargets(const v1::JobRequest& request, const Fleet& fleet,
                                                  Strings& notes);

}  // namespace warpwatch
