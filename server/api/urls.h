// Parses the URLs and addresses that administrators give to the server.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace warpwatch {

struct HttpUrl {
  std::string scheme;
  // An IPv6 address has its brackets.
  std::string host;
  // Empty if the URL has none.
  std::string port;
  bool has_path = false;

  // "https://example.org:8443". It omits the credentials, path and query, which may be secret.
  std::string Origin() const;
};

// Returns nothing unless `text` is an http or https URL that has a host and no white space. Like
// libcurl, it allows characters that RFC 3986 would have escaped, such as |, {, [ and UTF-8.
std::optional<HttpUrl> ParseHttpUrl(std::string_view text);

// Returns the HOST of a HOST:PORT address, or nothing for any other kind of address.
std::optional<std::string> HostOfAddress(const std::string& address);

}  // namespace warpwatch
