#include "tests/support/switchboard.h"

#include <absl/time/clock.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace warpwatch {
namespace {

// Returns a socket on which `attach`, which is bind or connect, has been called. The descriptor is
// invalid if that call fails.
Descriptor Attached(const fs::path& path, int (*attach)(int, const sockaddr*, socklen_t)) {
  Descriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  path.native().copy(address.sun_path, sizeof address.sun_path - 1);
  return attach(made.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0
             ? std::move(made)
             : Descriptor();
}

// Forwards the bytes that have arrived. Returns false if the connection has ended, or if the
// receiver does not keep up.
bool Pass(const Descriptor& from, const Descriptor& to) {
  std::array<char, 1 << 16> bytes{};
  const ssize_t size = recv(from.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (size < 0) return errno == EAGAIN;
  const timeval second{1, 0};
  setsockopt(to.get(), SOL_SOCKET, SO_SNDTIMEO, &second, sizeof second);
  return size > 0 && send(to.get(), bytes.data(), size, MSG_NOSIGNAL) == size;
}

}  // namespace

Switchboard::Switchboard(const fs::path& socket, std::vector<fs::path> targets)
    : listener_(Attached(socket, bind)), targets_(std::move(targets)) {
  listen(listener_.get(), 16);
  thread_ = std::jthread(std::bind_front(&Switchboard::Work, this));
}

void Switchboard::Cut(absl::Duration time) { cut_until_ = absl::ToUnixMillis(absl::Now() + time); }

void Switchboard::Work(const std::stop_token& stop) {
  std::list<std::pair<Descriptor, Descriptor>> lines;
  for (std::size_t turn = 0; !stop.stop_requested();) {
    if (cut_until_ != 0) {
      while (absl::ToUnixMillis(absl::Now()) < cut_until_) absl::SleepFor(absl::Milliseconds(20));
      cut_until_ = 0;
      lines.clear();
    }
    std::vector<pollfd> events = {{listener_.get(), POLLIN, 0}};
    for (const auto& [near, far] : lines)
      events.insert(events.end(), {{near.get(), POLLIN, 0}, {far.get(), POLLIN, 0}});
    poll(events.data(), events.size(), 50);
    lines.remove_if([](const auto& line) {
      return !Pass(line.first, line.second) || !Pass(line.second, line.first);
    });
    if (events[0].revents == 0) continue;
    Descriptor near(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)), far;
    for (std::size_t tries = 0; far.get() < 0 && tries < targets_.size(); ++tries)
      far = Attached(targets_[turn++ % targets_.size()], connect);
    if (far.get() >= 0) lines.emplace_back(std::move(near), std::move(far));
  }
}

}  // namespace warpwatch
