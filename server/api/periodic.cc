#include "server/api/periodic.h"

#include <spdlog/spdlog.h>

#include <condition_variable>

#include "lib/status/exceptions.h"

namespace warpwatch {

std::jthread StartPeriodic(absl::Duration pause, std::function<absl::Status()> work) {
  return std::jthread([pause, work = std::move(work)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    absl::Status last_status;
    while (!stop.stop_requested()) {
      const absl::Status status = CatchExceptions(work);
      if (!status.ok() && status != last_status) spdlog::warn("{}", Message(status));
      last_status = status;
      // This is a sleep that a stop request interrupts.
      std::condition_variable_any().wait_for(lock, stop, absl::ToChronoMilliseconds(pause),
                                             [] { return false; });
    }
  });
}

}  // namespace warpwatch
