// A collector is one part of the tracer's work. injection.cc passes it CUPTI's callbacks and
// records, from any thread.
#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "worker/tracer/cupti_api.h"
#include "worker/tracer/tracer_plan.h"

namespace warpwatch {

// One call of the driver or of the runtime.
struct ApiCall : CUpti_CallbackData {
  bool is_driver = false;
  CUpti_CallbackId id = 0;

  template <class Parameters>
  const Parameters& parameters() const {
    return *static_cast<const Parameters*>(functionParams);
  }
};

class Collector {
 public:
  virtual ~Collector() = default;

  // Functions are selected by name, because each CUDA release adds callback IDs. A collector also
  // gets the calls that other collectors want.
  virtual bool Wants(bool is_driver, std::string_view function) const = 0;
  virtual void OnEnter(const ApiCall& /*call*/) {}
  // CUresult and cudaError_t use the same numbers.
  virtual void OnExit(const ApiCall& /*call*/, int /*error*/) {}
  virtual void OnKernel(const KernelRecord& /*kernel*/) {}
  // The machine code of a module that the driver has loaded, if the plan asks for it.
  virtual void OnModule(std::string_view /*cubin*/) {}
};

// While one exists, the calls that its thread makes reach no collector.
class OwnCalls {
 public:
  OwnCalls() : was_active_(std::exchange(active_, true)) {}
  ~OwnCalls() { active_ = was_active_; }

  static bool active() { return active_; }

 private:
  static inline thread_local bool active_ = false;
  bool was_active_;
};

inline bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool LaunchesKernel(std::string_view function) {
  return Contains(function, "Launch") && Contains(function, "Kernel");
}

inline bool BeginsCapture(std::string_view function) { return Contains(function, "BeginCapture"); }
inline bool EndsCapture(std::string_view function) { return Contains(function, "EndCapture"); }

// `Launch` is a CUlaunchConfig, or the parameters of a launch call.
template <class Launch>
Shape ShapeOf(const Launch& launch) {
  return {launch.gridDimX,  launch.gridDimY,  launch.gridDimZ,      launch.blockDimX,
          launch.blockDimY, launch.blockDimZ, launch.sharedMemBytes};
}

// Completes the trace, and ends the process and the rest of the benchmark's command.
[[noreturn]] void EndProgram();

}  // namespace warpwatch
