// Keeps a worker's builds from competing for the CPU with a benchmark that is timed on the host.
#pragma once

#include <atomic>

namespace warpwatch {

// Increments a counter for the lifetime of the object.
class ScopedIncrement {
 public:
  explicit ScopedIncrement(std::atomic<int>& count) : count_(count) { ++count_; }
  ScopedIncrement(const ScopedIncrement&) = delete;
  ~ScopedIncrement() { --count_; }

 private:
  std::atomic<int>& count_;
};

// The tasks in progress on this worker. No build starts during a host-timed run, and such a run
// waits a limited time for builds that have already started.
struct HostLoad {
  std::atomic<int> builds = 0;
  std::atomic<int> host_timed_runs = 0;
};

}  // namespace warpwatch
