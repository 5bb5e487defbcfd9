#include "worker/tracer/window.h"

#include <algorithm>

#include "worker/tracer/driver_api.h"
#include "worker/tracer/sticky_errors.h"

namespace warpwatch {
namespace {

constexpr std::chrono::seconds kMinQuietTime(1);

bool StartsWork(const ApiCall& call) {
  return call.is_driver &&
         (LaunchesKernel(call.functionName) || Contains(call.functionName, "GraphLaunch"));
}

}  // namespace

void Window::Attach(Recorder& recorder, Modules& modules, int process) {
  const std::lock_guard lock(mutex_);
  recorder_ = &recorder;
  modules_ = &modules;
  if (plan_.last_process >= 0 && plan_.last_process != process) plan_.last_launch = 0;
}

bool Window::Wants(bool is_driver, std::string_view function) const {
  return is_driver && (function.starts_with("cuProfiler") || EndsCapture(function));
}

void Window::EndRange() {
  const std::lock_guard lock(mutex_);
  in_range_ = false;
  if (is_open() && captures_ == 0) Close(/*because_quiet=*/false);
}

void Window::OnEnter(const ApiCall& call) {
  if (is_open() || !StartsWork(call)) return;
  const std::lock_guard lock(mutex_);
  const bool needs_range = plan_.profiler_range || !plan_.nvtx_range.empty();
  if ((needs_range && !in_range_) || launches_ + 1 < plan_.first_launch || captures_ > 0) return;
  // Earlier launches may still be queued, and must not use up the window's time.
  context_ = call.context;
  Synchronize();
  first_call_ = call.correlationId;
  opened_ = Clock::now();
}

void Window::OnExit(const ApiCall& call, int error) {
  const std::string_view function = call.functionName;
  if (plan_.profiler_range && function == "cuProfilerStart") BeginRange();
  if (plan_.profiler_range && function == "cuProfilerStop") EndRange();
  const std::lock_guard lock(mutex_);
  if (EndsCapture(function)) captures_ = std::max(captures_ - 1, 0);
  if (error != CUDA_SUCCESS) return;
  if (BeginsCapture(function)) ++captures_;
  // Waiting for the GPU would invalidate a capture.
  if (captures_ == 0 && StartsWork(call)) AfterLaunch(call);
}

void Window::AfterLaunch(const ApiCall& call) {
  ++launches_;
  if (!is_open()) return;
  context_ = call.context;
  if (launches_ == plan_.last_launch) Close(/*because_quiet=*/false);
  // Each of an autotuner's trials counts as a new kernel, so that the choice is waited for.
  const std::string name = modules_->NameOf(call);
  if (!kernels_.contains(name)) {
    kernels_.emplace(name);
    newest_kernel_time_ = Clock::now();
    newest_kernel_launch_ = launches_;
    next_synchronization_ = launches_ + 1;
  }
  // A program can queue minutes of work at once, so it is held back at growing intervals. All
  // variants are, so that they are timed alike.
  if (launches_ == next_synchronization_) {
    Synchronize();
    next_synchronization_ += 1 + (launches_ - newest_kernel_launch_) / 4;
  }
  if (plan_.ends_when_quiet && HasBeenQuiet()) Close(/*because_quiet=*/true);
}

// A program that took long to show its kernels gets as long again to show more.
bool Window::HasBeenQuiet() const {
  const Clock::duration quiet = Clock::now() - newest_kernel_time_;
  return quiet >= kMinQuietTime && quiet >= newest_kernel_time_ - opened_;
}

void Window::Synchronize() const {
  const OwnCalls own_calls;
  Cuda().set_context(context_);
  const CUresult error = Cuda().synchronize();
  if (FindStickyError(error) != nullptr) recorder_->ReportFault(error);
}

void Window::Close(bool because_quiet) {
  Synchronize();
  recorder_->WriteLine("ended", std::to_string(launches_) + (because_quiet ? "\tquiet" : ""));
  EndProgram();
}

}  // namespace warpwatch
