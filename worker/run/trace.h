// Reads the tracer's files, whose format is described in worker/tracer/trace_format.h.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lib/compare/obstacles.h"
#include "lib/text/text.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// One process's times for one kernel and launch shape.
struct KernelSample {
  std::string mangled_name;
  v1::Sample sample;
};

struct TracedObstacle {
  std::string mangled_name;
  std::uint32_t variant = 0;
  Obstacle obstacle = Obstacle::kNotReached;
  bool of_referee = false;
};

// Where a quick run ended the program.
struct EarlyEnd {
  int process = 0;
  std::uint64_t launches = 0;
  bool because_quiet = false;
};

// The merged traces of one command, which may have started several processes.
struct Trace {
  std::vector<KernelSample> samples;
  std::vector<v1::RejectedLaunch> rejected;
  // The sticky CUDA error that a kernel caused.
  std::optional<std::uint32_t> fault;
  // Whether a call failed because the GPU would not accept the process, as in exclusive mode.
  bool gpu_unavailable = false;
  bool out_of_memory = false;
  bool ptx_too_new = false;
  std::set<std::string> libraries;
  std::set<std::string> variables;
  // Whether the program loaded its own copy of CUPTI.
  bool uses_cupti = false;
  // The file names of those copies that the tracer used in place of the worker's.
  std::set<std::string> program_cuptis;
  std::uint64_t untimed_launches = 0;
  // The files that the processes executed.
  std::set<std::string> programs;
  // The hashes of the cubins that were loaded, and of the one that was made of each PTX's tag.
  std::set<std::string> modules;
  std::map<std::string, std::string> assembled;
  // The names that have a tag, in the order of their first launches.
  Strings first_launches;
  double loading_seconds = 0;
  std::optional<EarlyEnd> ended;
  // What a replay measured, by LaunchPlan::id, and what it gave up on.
  std::map<std::uint32_t, v1::ReplayedLaunch> replayed;
  std::vector<TracedObstacle> obstacles;
  // Why the samples are incomplete. Empty if they are complete.
  std::string error;
};

// `files` holds the contents of each process's trace file. Malformed lines are ignored.
Trace ParseTrace(const Strings& files);

}  // namespace warpwatch
