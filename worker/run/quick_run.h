// Decides where the processes of a quick run are ended. The first finds the place by itself, and
// all later ones stop at the same launch, so that they do the same work.
#pragma once

#include "worker/run/trace.h"
#include "worker/tracer/tracer_plan.h"

namespace warpwatch {

class QuickRun {
 public:
  explicit QuickRun(const v1::RunSpec& spec) {
    const v1::Quick& quick = spec.benchmark().quick();
    // A server that names no method is too old to report that a program was ended early.
    if (spec.effort().method() == v1::METHOD_UNSPECIFIED) return;
    plan_ = {.enabled = spec.benchmark().has_quick(),
             .nvtx_range = quick.nvtx_range(),
             .profiler_range = quick.profiler_range(),
             .first_launch = quick.first_launch(),
             .last_launch = quick.last_launch(),
             .ends_when_quiet = quick.last_launch() == 0};
  }

  const QuickPlan& plan() const { return plan_; }

  // Takes the trace of each process that ran correctly.
  void Learn(const Trace& trace) {
    if (plan_.ends_when_quiet && trace.ended && trace.ended->because_quiet) {
      plan_.last_launch = trace.ended->launches;
      plan_.last_process = trace.ended->process;
    }
    plan_.ends_when_quiet = false;
  }

 private:
  QuickPlan plan_;
};

}  // namespace warpwatch
