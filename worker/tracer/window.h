// The part of a program that a quick run traces. When the window closes, the program is ended.
#pragma once

#include <chrono>
#include <limits>
#include <mutex>
#include <set>

#include "worker/tracer/modules.h"

namespace warpwatch {

class Window : public Collector {
 public:
  explicit Window(const QuickPlan& plan) : plan_(plan) {}

  // Tracing has begun, as the process with this number. An NVTX range may begin before that.
  void Attach(Recorder& recorder, Modules& modules, int process);

  const std::string& nvtx_range() const { return plan_.nvtx_range; }
  void BeginRange() { in_range_ = true; }
  // It does not return if the range had any launches.
  void EndRange();

  bool Includes(const KernelRecord& kernel) const { return kernel.correlationId >= first_call_; }

  bool Wants(bool is_driver, std::string_view function) const override;
  void OnEnter(const ApiCall& call) override;
  void OnExit(const ApiCall& call, int error) override;

 private:
  using Clock = std::chrono::steady_clock;

  bool is_open() const { return first_call_ != kNotOpen; }
  void AfterLaunch(const ApiCall& call);
  bool HasBeenQuiet() const;
  void Synchronize() const;
  [[noreturn]] void Close(bool because_quiet);

  static constexpr std::uint32_t kNotOpen = std::numeric_limits<std::uint32_t>::max();

  QuickPlan plan_;
  std::atomic<bool> in_range_ = false;
  // The correlation ID of the window's first launch.
  std::atomic<std::uint32_t> first_call_ = kNotOpen;

  std::mutex mutex_;
  Recorder* recorder_ = nullptr;
  Modules* modules_ = nullptr;
  CUcontext context_ = nullptr;
  int captures_ = 0;
  // Counted from the program's start.
  std::uint64_t launches_ = 0;
  std::set<std::string, std::less<>> kernels_;
  Clock::time_point opened_;
  // When the newest of `kernels_` was first launched, and the number of that launch.
  Clock::time_point newest_kernel_time_;
  std::uint64_t newest_kernel_launch_ = 0;
  std::uint64_t next_synchronization_ = 0;
};

// The process's window, or null if the run is not a quick one.
Window* WindowOfProcess();

}  // namespace warpwatch
