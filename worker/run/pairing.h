// Decides which builds of a kernel may be replayed against each other, and describes them to the
// tracer. Only like is paired with like: equal sizes alone do not prove equal meaning.
#pragma once

#include <map>
#include <span>

#include "lib/compare/obstacles.h"
#include "worker/run/trace.h"
#include "worker/tracer/tracer_plan.h"

namespace warpwatch {

// A variant whose kernels may be replayed.
struct Contestant {
  const v1::RunVariant* variant = nullptr;
  std::string driver;
  const v1::BuildResult* build = nullptr;
  v1::ReplayCatalog catalog;
  // Its first whole run.
  Trace trace;
  // If this is false, the variant is taken to launch its kernels as the host does.
  bool has_run = true;
};

struct PairedKernel {
  // It has no launches yet, and its paths are those in each variant's artifact. It has no builds
  // unless at least two can be replayed.
  KernelPlan plan;
  // By variant. A variant that launched the kernel a different number of times, or that chose
  // another specialisation, may also have a build in the plan, for its output.
  std::map<std::uint32_t, Obstacle> obstacles;
  bool floating_point = false;
  bool uses_local_memory = false;
  // Whether some build's machine code is not the host's.
  bool code_differs = false;
};

// Has each kernel that the host launched, by its mangled name.
std::map<std::string, PairedKernel> PairKernels(const Contestant& host,
                                                std::span<const Contestant* const> others);

}  // namespace warpwatch
