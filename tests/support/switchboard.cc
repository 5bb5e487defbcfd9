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

// Forwards the bytes that have arrived, and returns their number. Returns -1 if the connection has
// ended, or if the receiver does not keep up.
ssize_t ForwardBytes(const Descriptor& from, const Descriptor& to) {
  std::array<char, 1 << 16> bytes{};
  const ssize_t size = recv(from.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (size < 0 && errno == EAGAIN) return 0;
  const timeval second{1, 0};
  setsockopt(to.get(), SOL_SOCKET, SO_SNDTIMEO, &second, sizeof second);
  return size > 0 && send(to.get(), bytes.data(), size, MSG_NOSIGNAL) == size ? size : -1;
}

struct ForwardedConnection {
  Descriptor client;
  Descriptor server;
  std::int64_t upload_bytes_left = 0;

  // Returns false if the connection has ended.
  bool Forward() {
    const ssize_t uploaded = upload_bytes_left > 0 ? ForwardBytes(client, server) : 0;
    if (uploaded < 0) return false;
    upload_bytes_left -= uploaded;
    return ForwardBytes(server, client) >= 0;
  }
};

}  // namespace

Switchboard::Switchboard(const fs::path& socket, std::vector<fs::path> targets,
                         std::int64_t max_upload_bytes)
    : listener_(Attached(socket, bind)),
      targets_(std::move(targets)),
      max_upload_bytes_(max_upload_bytes) {
  listen(listener_.get(), 16);
  thread_ = std::jthread(std::bind_front(&Switchboard::Work, this));
}

void Switchboard::Cut(absl::Duration time) { cut_until_ = absl::ToUnixMillis(absl::Now() + time); }

void Switchboard::Work(const std::stop_token& stop) {
  std::list<ForwardedConnection> connections;
  for (std::size_t turn = 0; !stop.stop_requested();) {
    if (cut_until_ != 0) {
      while (absl::ToUnixMillis(absl::Now()) < cut_until_) absl::SleepFor(absl::Milliseconds(20));
      cut_until_ = 0;
      connections.clear();
    }
    std::vector<pollfd> events = {{listener_.get(), POLLIN, 0}};
    for (const ForwardedConnection& connection : connections) {
      if (connection.upload_bytes_left > 0) events.push_back({connection.client.get(), POLLIN, 0});
      events.push_back({connection.server.get(), POLLIN, 0});
    }
    poll(events.data(), events.size(), /*timeout=*/50);
    connections.remove_if([](ForwardedConnection& connection) { return !connection.Forward(); });
    if (events[0].revents == 0) continue;
    Descriptor client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    Descriptor server;
    for (std::size_t tries = 0; server.get() < 0 && tries < targets_.size(); ++tries)
      server = Attached(targets_[turn++ % targets_.size()], connect);
    if (server.get() >= 0)
      connections.push_back({std::move(client), std::move(server), max_upload_bytes_});
  }
}

}  // namespace warpwatch
