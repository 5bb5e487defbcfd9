// Keeps the program's other threads out of the driver while a launch is replayed.
#pragma once

#include <mutex>
#include <shared_mutex>

namespace warpwatch {

class CallGate {
 public:
  // A thread calls these two around each of its driver calls.
  void Enter() {
    if (depth_++ > 0) return;
    const std::lock_guard pass(turnstile_);
    calls_.lock_shared();
  }

  void Leave() {
    // The call in which tracing began has no entry.
    if (depth_ == 0) return;
    if (--depth_ == 0) calls_.unlock_shared();
  }

  // Waits for the calls in progress, and holds back new ones while the result exists.
  [[nodiscard]] auto Close() {
    std::unique_lock turnstile(turnstile_);
    return std::pair(std::move(turnstile), std::unique_lock(calls_));
  }

 private:
  static inline thread_local int depth_ = 0;
  // It keeps a stream of new calls from starving Close.
  std::mutex turnstile_;
  std::shared_mutex calls_;
};

}  // namespace warpwatch
