// Parses and validates warpwatch-server's command line.
#pragma once

#include <absl/time/time.h>

#include <optional>

#include "lib/rpc/certificate.h"

namespace warpwatch {

struct ServerSettings {
  std::string address = "127.0.0.1:7447";
  std::string database;
  // Empty if the server has no web pages.
  std::string web_address;
  // True if `web_address` is only the default. The server then runs without web pages if it cannot
  // listen there.
  bool web_is_optional = false;
  std::string web_url;
  // The TLS certificate and key. Empty if the server does not use TLS.
  std::optional<Identity> identity;
  bool trusts_socket = false;
  absl::Duration lease;
  // How long builds, samples and logs are kept.
  absl::Duration keep;
};

// Returns no settings if the program should exit at once with `exit_status`, as after --help.
absl::StatusOr<std::optional<ServerSettings>> ReadSettings(const Strings& arguments,
                                                           int& exit_status);

}  // namespace warpwatch
