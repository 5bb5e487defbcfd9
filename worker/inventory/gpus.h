// The worker's only interface to GPUs. Tests replace it with recorded traces.
#pragma once

#include <memory>
#include <string>

#include "lib/process/process.h"
#include "warpwatch/v1/inventory.pb.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Implementations must be thread-safe.
class Gpus {
 public:
  virtual ~Gpus() = default;

  // Adds the driver and the GPUs that can be timed. The inventory must already list its toolkits.
  virtual void Describe(v1::Inventory& inventory) = 0;

  // Loads the user-mode driver in `folder`, which may be a search path, in a new process, and
  // returns the newest CUDA version that the driver supports.
  virtual absl::StatusOr<std::string> ProbeDriver(const fs::path& folder) = 0;

  // Checks that a new process can run a small operation on the GPU.
  virtual absl::Status ProbeGpu(const std::string& uuid) = 0;

  // Fields that the GPU cannot report are left unset.
  virtual v1::GpuState StateOf(const std::string& uuid) = 0;

  // Returns the number of processes with a compute context on the GPU, or 0 if that is unknown.
  virtual int CountProcesses(const std::string& uuid) = 0;

  // Whether the GPU keeps working while the worker runs nothing on it. This also sees what
  // CountProcesses cannot: graphics, and programs outside the worker's PID namespace.
  virtual bool IsBusy(const std::string& uuid) = 0;

  // The command's environment may request a trace, as worker/tracer/trace_format.h describes.
  virtual absl::StatusOr<Exit> RunOnGpu(const Command& command, const std::stop_token& stop) = 0;
};

// The GPUs that the NVIDIA driver reports, subject to CUDA_VISIBLE_DEVICES. There are none if the
// driver is not installed.
std::unique_ptr<Gpus> MakeRealGpus();

}  // namespace warpwatch
