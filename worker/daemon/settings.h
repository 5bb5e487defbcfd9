// The worker's settings, from its command line and environment.
#pragma once

#include <map>

#include "lib/schedule/hours.h"
#include "worker/task/quota.h"

namespace warpwatch {

struct WorkerSettings {
  std::string server;
  std::string token;
  std::string name;
  fs::path home;
  std::uint32_t build_slots = 0;
  std::map<std::string, std::string> labels;
  bool allow_network = false;
  bool allow_unsandboxed = false;
  // The paths that tasks may read besides the system and the toolkits.
  std::vector<fs::path> shared;
  // The folder of each Python environment that it offers, by name.
  std::map<std::string, std::string> environments;
  Quota quota;
  std::int64_t cache_bytes = 0;
  // Indices among the visible GPUs, or prefixes of UUIDs. An empty list selects all GPUs.
  Strings gpus;
  Hours hours;
  bool use_busy_gpus = false;
  // The worker exits after this long without a task.
  absl::Duration idle_exit = absl::InfiniteDuration();
};

}  // namespace warpwatch
