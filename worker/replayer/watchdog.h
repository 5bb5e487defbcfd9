// A kernel that hangs cannot be interrupted, so a replay runs on a thread of its own, and the
// program's thread waits to see whether it keeps its deadlines.
#pragma once

#include <chrono>
#include <future>
#include <mutex>
#include <optional>

#include "worker/replayer/replay_error.h"

namespace warpwatch {

// What a replay is running, and so what is to blame if it fails.
struct Suspect {
  std::uint32_t variant = 0;
  bool is_referee = false;
};

class Watchdog {
 public:
  void Accuse(const Suspect& suspect) {
    const std::lock_guard lock(mutex_);
    suspect_ = suspect;
  }

  Suspect suspect() const {
    const std::lock_guard lock(mutex_);
    return suspect_;
  }

  // Calls `wait`, which must return within `seconds`.
  template <class Function>
  void Limit(double seconds, Obstacle if_late, const Function& wait) {
    SetDeadline(Deadline{Clock::now() + std::chrono::duration<double>(seconds), if_late});
    wait();
    SetDeadline(std::nullopt);
  }

  // Waits for the replay's thread. Returns an obstacle if that misses a deadline, and so may never
  // end.
  template <class Result>
  std::optional<Obstacle> Watch(const std::future<Result>& replay) const {
    constexpr std::chrono::milliseconds kInterval(50);
    while (replay.wait_for(kInterval) != std::future_status::ready) {
      const std::lock_guard lock(mutex_);
      if (deadline_ && Clock::now() > deadline_->time) return deadline_->if_late;
    }
    return std::nullopt;
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Deadline {
    std::chrono::time_point<Clock, std::chrono::duration<double>> time;
    Obstacle if_late;
  };

  void SetDeadline(const std::optional<Deadline>& deadline) {
    const std::lock_guard lock(mutex_);
    deadline_ = deadline;
  }

  mutable std::mutex mutex_;
  Suspect suspect_;
  std::optional<Deadline> deadline_;
};

}  // namespace warpwatch
