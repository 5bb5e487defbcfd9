// The worker's state for one attempt at a task: its log, its progress and its stop signal.
#pragma once

#include <mutex>
#include <stop_token>
#include <string>

#include "lib/rpc/connection.h"
#include "warpwatch/v1/worker_service.pb.h"

namespace warpwatch {

// Thread-safe.
class Attempt {
 public:
  explicit Attempt(const std::string& token);

  std::stop_token stop_token() const { return stop_.get_token(); }
  void Stop() { stop_.request_stop(); }

  void SetProgress(const std::string& progress);
  // The attempt's token and progress, as a heartbeat reports them.
  v1::HeldAttempt Held() const;

  // Appends to the log without waiting for the network. A log that exceeds its size limit is
  // truncated, and ends with a notice.
  void Log(std::string_view bytes);
  // Sends the unsent part of the log. If that fails, the next call tries again.
  void SendLog(const Connection& farm);

 private:
  std::stop_source stop_;

  mutable std::mutex mutex_;
  v1::HeldAttempt held_;
  std::string unsent_;
  std::size_t logged_bytes_ = 0;

  std::mutex send_mutex_;
  // The request is resent unchanged until it is acknowledged, because the server may have stored
  // it.
  v1::AppendLogRequest request_;
};

}  // namespace warpwatch
