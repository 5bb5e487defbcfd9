#include "worker/task/attempt.h"

#include <utility>

namespace warpwatch {
namespace {

constexpr std::size_t kMaxLogBytes = 4 << 20;

}  // namespace

Attempt::Attempt(const std::string& token) {
  held_.set_token(token);
  request_.set_token(token);
}

void Attempt::SetProgress(const std::string& progress) {
  const std::lock_guard lock(mutex_);
  held_.set_progress(progress);
}

v1::HeldAttempt Attempt::Held() const {
  const std::lock_guard lock(mutex_);
  return held_;
}

void Attempt::Log(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  if (logged_bytes_ > kMaxLogBytes) return;
  unsent_ += bytes.substr(0, kMaxLogBytes - logged_bytes_);
  logged_bytes_ += bytes.size();
  if (logged_bytes_ > kMaxLogBytes)
    unsent_ += "\n[The log reached its size limit, so the rest is omitted.]\n";
}

void Attempt::SendLog(const Connection& farm) {
  const std::lock_guard sending(send_mutex_);
  // There are at most two batches: one that an earlier call failed to send, and the new data.
  for (int batch = 0; batch < 2; ++batch) {
    if (request_.data().empty()) {
      const std::lock_guard lock(mutex_);
      request_.set_data(std::exchange(unsent_, {}));
    }
    if (request_.data().empty() || !farm.Call(request_, {}, absl::Seconds(10)).ok()) {
      return;
    }
    request_.clear_data();
    request_.set_sequence(request_.sequence() + 1);
  }
}

}  // namespace warpwatch
