#include "lib/url/url.h"

#include <boost/url.hpp>

#include <algorithm>
#include <optional>

#include "lib/text/text.h"

namespace warpwatch {
namespace {

namespace urls = boost::urls;

// The characters that RFC 3986 allows unescaped in a query.
constexpr urls::grammar::lut_chars kQueryCharacters = urls::pchars + "/?";

// Boost.URL accepts only what RFC 3986 allows, but browsers and curl accept more. This function
// percent-encodes every character outside `allowed`, and every "%" that starts no escape.
std::string EscapeForParsing(std::string_view text, const urls::grammar::lut_chars& allowed) {
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string_view next_three = text.substr(i, 3);
    if (text[i] == '%' && urls::make_pct_string_view(next_three).has_value()) {
      escaped += '%';
    } else {
      escaped += urls::encode(text.substr(i, 1), allowed);
    }
  }
  return escaped;
}

std::string DecodeFormText(urls::pct_string_view encoded) {
  urls::encoding_opts options;
  options.space_as_plus = true;
  return ValidText(encoded.decode(options));
}

// Parses a URL that has a scheme, working around two bugs in Boost 1.81. That version ends a host
// name such as 192.0.2.7.example.org after the IPv4 address, and it takes any text that it cannot
// parse after the host as the path.
std::optional<urls::url> ParseUrl(std::string text) {
  const auto has_stray_path = [](const urls::url_view& url) {
    return url.has_authority() && !url.encoded_path().empty() && !url.is_path_absolute();
  };
  auto parsed = urls::parse_uri(text);
  if (parsed && has_stray_path(*parsed) && parsed->host_type() == urls::host_type::ipv4) {
    // With its first digit escaped, the host is parsed as a name.
    const std::size_t host_start = parsed->encoded_host().data() - text.data();
    text.replace(host_start, 1, fmt::format("%{:X}", static_cast<int>(text[host_start])));
    parsed = urls::parse_uri(text);
  }
  if (!parsed || has_stray_path(*parsed)) return std::nullopt;
  urls::url url(*parsed);
  if (url.host_type() == urls::host_type::name) url.set_host_name(url.host_name());
  return url;
}

// Like libcurl, this accepts characters that RFC 3986 would have escaped.
std::optional<urls::url> ParseUrlLeniently(std::string_view text) {
  // Brackets must stay around an IPv6 address, and must be escaped anywhere else.
  const std::size_t open = text.find('[');
  const std::size_t close = text.find(']', open);
  const std::string_view before = text.substr(0, open);
  const bool starts_host = before.ends_with("://") || before.ends_with('@');
  const bool in_authority =
      std::ranges::count(before, '/') == 2 && before.find('?') == std::string_view::npos;
  if (close == std::string_view::npos || !starts_host || !in_authority)
    return ParseUrl(EscapeForParsing(text, kQueryCharacters));
  // Boost.URL cannot parse the zone of a link-local address, as in [fe80::1%25eth0].
  const std::string_view address = text.substr(open, text.find_first_of("%]", open) - open);
  return ParseUrl(fmt::format("{}{}]{}", EscapeForParsing(before, kQueryCharacters), address,
                              EscapeForParsing(text.substr(close + 1), kQueryCharacters)));
}

}  // namespace

FormFields ParseForm(std::string_view form) {
  const std::string escaped = EscapeForParsing(form, kQueryCharacters);
  // After escaping, the text is always a valid query.
  const urls::params_encoded_view parameters = urls::parse_query(escaped).value();
  FormFields fields;
  for (const urls::param_pct_view parameter : parameters) {
    if (parameter.key.empty()) continue;
    fields[DecodeFormText(parameter.key)] = DecodeFormText(parameter.value);
  }
  return fields;
}

absl::StatusOr<RequestTarget> ParseRequestTarget(std::string_view target) {
  const std::string escaped = EscapeForParsing(target, kQueryCharacters);
  const auto url = urls::parse_origin_form(escaped);
  // A literal "%" is tolerated only in the query, where people type text such as "5%".
  const std::string_view path_as_sent = target.substr(0, target.find('?'));
  if (!url || !urls::make_pct_string_view(path_as_sent))
    return BadInput("the request's URL is malformed");
  // A further "?" separates fields, so that "?name=value" can be appended to any page's URL.
  std::string query(url->encoded_query());
  std::ranges::replace(query, '?', '&');
  return RequestTarget{std::string(url->encoded_path()), ParseForm(query)};
}

std::string UrlWith(std::string path,
                    const std::vector<std::pair<std::string, std::string>>& query) {
  char separator = '?';
  for (const auto& [name, value] : query) {
    if (value.empty()) continue;
    // url::params() would leave "+" unescaped, and ParseForm would read it as a space.
    path += fmt::format("{}{}={}", separator, urls::encode(name, urls::unreserved_chars),
                        urls::encode(value, urls::unreserved_chars));
    separator = '&';
  }
  return path;
}

absl::StatusOr<std::string> UrlInFolder(std::string_view folder_url,
                                        std::string_view relative_path) {
  std::optional<urls::url> url = ParseUrlLeniently(folder_url);
  if (!url) return BadInput("\"{}\" is not a valid URL", folder_url);
  std::string path(url->encoded_path());
  if (!path.ends_with('/')) path += '/';
  path += urls::encode(relative_path, urls::pchars + '/');
  url->set_encoded_path(path);
  return std::string(url->buffer());
}

absl::StatusOr<HttpOrigin> ParseHttpOrigin(std::string_view url) {
  const absl::Status malformed =
      BadInput("\"{}\" is not an address such as https://farm.example.org:7447", url);
  const std::optional<urls::url> parsed = ParseUrl(std::string(url));
  if (!parsed || parsed->encoded_host().empty()) return malformed;
  const bool https = parsed->scheme_id() == urls::scheme::https;
  if (!https && parsed->scheme_id() != urls::scheme::http) return malformed;
  const bool has_path = !parsed->encoded_path().empty() && parsed->encoded_path() != "/";
  if (has_path || parsed->has_query() || parsed->has_fragment() || parsed->has_userinfo())
    return malformed;
  return HttpOrigin{https, std::string(parsed->encoded_host_and_port())};
}

std::string HttpUrl::Origin() const {
  const std::string origin = scheme + "://" + host;
  return port.empty() ? origin : origin + ":" + port;
}

std::optional<HttpUrl> ParseHttpUrl(std::string_view text) {
  if (text.find_first_of(" \t\n\f\r") != std::string_view::npos) return std::nullopt;
  const std::optional<urls::url> url = ParseUrlLeniently(text);
  if (!url || (url->scheme() != "http" && url->scheme() != "https")) return std::nullopt;
  // Since "#" was escaped, a fragment directly after the host has been parsed as part of the host.
  const std::string host = url->host();
  if (host.empty() || host.find('#') != std::string::npos) return std::nullopt;
  return HttpUrl{.scheme = std::string(url->scheme()),
                 .host = host,
                 .port = std::string(url->port()),
                 .has_path = !url->encoded_path().empty()};
}

bool IsLoopbackHost(const std::string& host) {
  const bool is_numeric = host.find_first_not_of("0123456789.") == std::string::npos;
  return host == "localhost" || host == "[::1]" || (is_numeric && host.starts_with("127."));
}

bool IsLoopbackUrl(std::string_view url) {
  const std::optional<HttpUrl> parsed = ParseHttpUrl(url);
  return parsed && IsLoopbackHost(parsed->host);
}

std::optional<std::string> HostOfAddress(const std::string& address) {
  const std::optional<HttpUrl> url = ParseHttpUrl("http://" + address);
  if (!url || url->port.empty() || url->has_path) return std::nullopt;
  return address.substr(0, address.rfind(':'));
}

}  // namespace warpwatch
