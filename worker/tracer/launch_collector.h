// Records the times of a program's own launches, and the errors of its calls.
//
// Kernel times come from CUPTI's activity records. A record cannot distinguish a rejected launch
// from a lost timestamp, so the return codes of launch calls are checked too.
#pragma once

#include "worker/tracer/collector.h"
#include "worker/tracer/modules.h"
#include "worker/tracer/recorder.h"
#include "worker/tracer/window.h"

namespace warpwatch {

class LaunchCollector : public Collector {
 public:
  // `window` is null if the whole program is traced.
  LaunchCollector(Recorder& recorder, Modules& modules, const Window* window)
      : recorder_(recorder), modules_(modules), window_(window) {}

  bool Wants(bool is_driver, std::string_view function) const override;
  void OnExit(const ApiCall& call, int error) override;
  void OnKernel(const KernelRecord& kernel) override;

 private:
  void OnFailedCall(const ApiCall& call, int error);

  Recorder& recorder_;
  Modules& modules_;
  const Window* window_;
  std::atomic<bool> uses_stream_capture_ = false;
};

}  // namespace warpwatch
