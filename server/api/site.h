// The state and settings of one server process that its RPC handlers and web pages share.
#pragma once

#include <atomic>

#include "server/access/gate.h"
#include "server/store/workers.h"

namespace warpwatch {

struct Site {
  Database& database;
  Gate gate{database};
  // If true, a caller on the Unix socket that presents no token is the farm's owner.
  bool trusts_socket = false;
  // The base URL of the web pages, without a trailing slash. Empty if the server has no pages.
  std::string web_url;
  // Appended to new tokens. It carries the server's certificate, so that clients can verify TLS.
  std::string token_suffix;
  absl::Duration lease = kLease;
  // How long a job keeps its builds, samples and logs.
  absl::Duration keep;

  std::string UrlOfJob(std::int64_t job) const {
    return web_url.empty() ? "" : fmt::format("{}/jobs/{}", web_url, job);
  }
};

}  // namespace warpwatch
