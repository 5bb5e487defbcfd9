// Retries calls while the server is unavailable, so that an outage does not lose a task's work.
#pragma once

#include <absl/time/time.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "lib/status/status.h"

namespace warpwatch {

// Sleeps for `time`, or until a stop is requested.
inline void InterruptibleSleep(const std::stop_token& stop,
                               absl::Duration time = absl::Milliseconds(500)) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, absl::ToChronoMilliseconds(time),
                                         [] { return false; });
}

// Makes the call, and repeats it while it fails with UNAVAILABLE and no stop is requested.
template <class Call>
auto RetryWhileUnavailable(const std::stop_token& stop, const Call& call) {
  while (true) {
    auto result = call();
    if (stop.stop_requested() || !absl::IsUnavailable(StatusOf(result))) return result;
    InterruptibleSleep(stop);
  }
}

}  // namespace warpwatch
