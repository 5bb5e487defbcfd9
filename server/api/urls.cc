#include "server/api/urls.h"

#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <boost/url/url_view.hpp>

namespace warpwatch {
namespace {

// Percent-encodes all punctuation except the delimiters of the scheme, authority, path and query.
std::string EscapeUrl(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars + ":/?@");
}

// The same for a URL whose host is an IPv6 address, which must keep its brackets. The zone of a
// link-local address, as in [fe80::1%25eth0], is dropped because Boost.URL cannot parse it.
std::string EscapeIpv6Url(std::string_view text) {
  const std::size_t open = text.find('[');
  const std::size_t close = text.find(']', open);
  if (close == std::string_view::npos) return EscapeUrl(text);
  const std::string address(text.substr(open + 1, text.find_first_of("%]", open) - open - 1));
  return EscapeUrl(text.substr(0, open)) + "[" + address + "]" + EscapeUrl(text.substr(close + 1));
}

std::optional<HttpUrl> ParseEscapedUrl(const std::string& escaped) {
  const auto parsed = boost::urls::parse_uri(escaped);
  if (!parsed) return std::nullopt;
  return HttpUrl{.scheme = std::string(parsed->scheme()),
                 .host = parsed->host(),
                 .port = std::string(parsed->port()),
                 .has_path = !parsed->encoded_path().empty()};
}

}  // namespace

std::string HttpUrl::Origin() const {
  const std::string origin = scheme + "://" + host;
  return port.empty() ? origin : origin + ":" + port;
}

std::optional<HttpUrl> ParseHttpUrl(std::string_view text) {
  if (text.find_first_of(" \t\n\f\r") != std::string_view::npos) return std::nullopt;
  std::optional<HttpUrl> url = ParseEscapedUrl(EscapeUrl(text));
  if (!url) url = ParseEscapedUrl(EscapeIpv6Url(text));
  if (!url || (url->scheme != "http" && url->scheme != "https")) return std::nullopt;
  // Since "#" was escaped, a fragment directly after the host has been parsed as part of the host.
  if (url->host.empty() || url->host.find('#') != std::string::npos) return std::nullopt;
  return url;
}

std::optional<std::string> HostOfAddress(const std::string& address) {
  const std::optional<HttpUrl> url = ParseHttpUrl("http://" + address);
  if (!url || url->port.empty() || url->has_path) return std::nullopt;
  return address.substr(0, address.rfind(':'));
}

}  // namespace warpwatch
