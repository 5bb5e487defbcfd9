// Parses and builds URLs. This is the only unit that includes Boost.URL, which is slow to compile.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/status/status.h"

namespace warpwatch {

// The decoded fields of a query or a form, by name. Names and values are valid text.
using FormFields = std::map<std::string, std::string>;

// Decodes application/x-www-form-urlencoded text. As in browsers, this cannot fail: "+" is a space,
// and a "%" that starts no escape is a percent sign. A repeated field keeps its last value.
FormFields ParseForm(std::string_view form);

struct RequestTarget {
  // The path stays percent-encoded.
  std::string path;
  FormFields query;
};

// Parses the target of an HTTP request, such as "/kernels?suite=solver". It accepts the characters
// that browsers leave unescaped although RFC 3986 forbids them, such as "[", "|" and "^". It fails
// if the path does not start with "/" or has an invalid escape.
absl::StatusOr<RequestTarget> ParseRequestTarget(std::string_view target);

// Appends a percent-encoded query to `path`. Fields with empty values are omitted.
std::string UrlWith(std::string path,
                    const std::vector<std::pair<std::string, std::string>>& query);

// Returns the URL of the file at `relative_path`, which is not yet percent-encoded, in the folder
// at `folder_url`. An empty path gives the folder's URL with a trailing slash.
absl::StatusOr<std::string> UrlInFolder(std::string_view folder_url,
                                        std::string_view relative_path);

struct HttpOrigin {
  bool https = false;
  // For example, "farm.example.org:7447" or "[::1]:7447". The port is optional.
  std::string host_and_port;
};

// Parses "http://host:port" or "https://host:port". Only a slash may follow the port.
absl::StatusOr<HttpOrigin> ParseHttpOrigin(std::string_view url);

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

// Whether the host, or the URL's host, names this machine only.
bool IsLoopbackHost(const std::string& host);
bool IsLoopbackUrl(std::string_view url);

// Returns the HOST of a HOST:PORT address, or nothing for any other kind of address.
std::optional<std::string> HostOfAddress(const std::string& address);

}  // namespace warpwatch
