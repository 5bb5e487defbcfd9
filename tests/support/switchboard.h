#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <thread>

#include <absl/time/time.h>
#include "lib/files/files.h"

namespace warpwatch {

// A network that can be cut. It listens on `socket`, and forwards each connection to the next of
// the `targets` that answers, as a load balancer would.
class Switchboard {
 public:
  // A connection stalls, without being closed, once its client has sent `max_upload_bytes`.
  Switchboard(const fs::path& socket, std::vector<fs::path> targets,
              std::int64_t max_upload_bytes = INT64_MAX);

  // Nothing passes for this long, and then all existing connections are closed.
  void Cut(absl::Duration time);

 private:
  void Work(const std::stop_token& stop);

  const Descriptor listener_;
  const std::vector<fs::path> targets_;
  const std::int64_t max_upload_bytes_;
  std::atomic<std::int64_t> cut_until_ = 0;
  std::jthread thread_;
};

}  // namespace warpwatch
