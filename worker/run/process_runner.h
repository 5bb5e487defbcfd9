// Runs a benchmark's processes on the GPU, and counts the time that they take.
#pragma once

#include "worker/run/health.h"
#include "worker/run/run_folder.h"

namespace warpwatch {

class ProcessRunner {
 public:
  ProcessRunner(const v1::Benchmark& benchmark, Gpus& gpus, HealthMonitor& health,
                const TaskContext& context)
      : benchmark_(benchmark), gpus_(gpus), health_(health), context_(context) {}

  // Records the process's times and the GPU's state. `label` is that of its variant.
  absl::StatusOr<Exit> Run(const Command& command, const std::string& label,
                           const std::string& title, v1::ProcessRecord& process);

  double spent_seconds() const { return spent_seconds_; }

 private:
  const v1::Benchmark& benchmark_;
  Gpus& gpus_;
  HealthMonitor& health_;
  const TaskContext& context_;
  double spent_seconds_ = 0;
};

}  // namespace warpwatch
