#include "server/daemon/settings.h"

#include "lib/files/locations.h"
#include "lib/options/options.h"
#include "lib/url/url.h"
#include "server/store/workers.h"

namespace warpwatch {
namespace {

constexpr char kDefaultWebPort[] = "7448";
constexpr std::int64_t kMaxKeepDays = 100'000;

bool IsLocalAddress(const std::string& address) {
  return address.starts_with("unix:") || IsLoopbackHost(HostOfAddress(address).value_or(""));
}

absl::StatusOr<Identity> ReadIdentity(const std::string& certificate, const std::string& key) {
  if (certificate.empty() || key.empty())
    return BadInput("--certificate and --key must be given together");
  const absl::StatusOr<std::string> certificate_pem = ReadFile(certificate);
  if (!certificate_pem.ok()) return BadInput("{}", Message(certificate_pem.status()));
  const absl::StatusOr<std::string> key_pem = ReadFile(key);
  if (!key_pem.ok()) return BadInput("{}", Message(key_pem.status()));
  return Identity{*certificate_pem, *key_pem};
}

// By default the web pages are served on the host that serves gRPC.
void ChooseWebAddress(ServerSettings& settings) {
  if (settings.web_address == "none") {
    settings.web_address.clear();
    return;
  }
  if (!settings.web_address.empty() || settings.address.starts_with("unix:")) return;
  if (const std::optional<std::string> host = HostOfAddress(settings.address)) {
    settings.web_address = *host + ":" + kDefaultWebPort;
    settings.web_is_optional = true;
  }
}

std::string DefaultWebUrl(const ServerSettings& settings) {
  std::string address = settings.web_address;
  if (address.empty()) return "";
  // A link cannot point to a wildcard address, so it uses the machine's name instead.
  const std::string host = HostOfAddress(address).value_or("");
  if (host == "0.0.0.0" || host == "[::]") {
    const std::string certificate = settings.identity ? settings.identity->certificate : "";
    address.replace(0, host.size(), HostFor(certificate, HostName()));
  }
  return (settings.identity ? "https://" : "http://") + address;
}

absl::Status ChooseWebUrl(ServerSettings& settings) {
  if (settings.web_url.empty()) {
    settings.web_url = DefaultWebUrl(settings);
    return absl::OkStatus();
  }
  while (settings.web_url.ends_with('/')) settings.web_url.pop_back();
  const std::optional<HttpUrl> url = ParseHttpUrl(settings.web_url);
  if (settings.web_url.empty() || (url && !url->has_path)) return absl::OkStatus();
  return BadInput("--url must be like https://farm.example.org, with no path");
}

}  // namespace

absl::StatusOr<std::optional<ServerSettings>> ReadSettings(const Strings& arguments,
                                                           int& exit_status) {
  ServerSettings settings{.database = EnvironmentVariable("WARPWATCH_DATABASE"),
                          .web_url = EnvironmentVariable("WARPWATCH_URL")};
  std::string certificate;
  std::string key;
  std::string lease = absl::FormatDuration(kLease);
  std::int64_t keep_days = 90;
  bool behind_proxy = false;
  Options options("warpwatch-server", "The farm's server. All its state is in PostgreSQL.");
  options.Add("--listen", "ADDRESS", settings.address,
              "HOST:PORT or unix:PATH (default 127.0.0.1:7447)");
  options.Add("--database", "URL", settings.database,
              "A libpq connection string (default $WARPWATCH_DATABASE)");
  options.Add("--web", "ADDRESS", settings.web_address,
              "HOST:PORT of the web pages, or none (default: port 7448)");
  options.Add("--url", "URL", settings.web_url,
              "The public URL of the web pages (default $WARPWATCH_URL)");
  options.Add("--certificate", "FILE", certificate, "The TLS certificate, in PEM format");
  options.Add("--key", "FILE", key, "The certificate's private key, in PEM format");
  options.Add("--behind-proxy", behind_proxy,
              "Allow a non-local address without TLS, which a proxy provides");
  options.Add("--trust-socket", settings.trusts_socket,
              "Require no token from callers on a unix: address");
  options.Add("--keep", "DAYS", keep_days,
              "How long builds, samples and logs are kept (default 90)");
  options.Add("--lease", "TIME", lease, "How long a silent worker keeps its tasks (default 30s)");
  options.SetExamples(
      "  warpwatch-server init --host farm.example.org --folder /etc/warpwatch   # once\n"
      "  warpwatch-server --listen 0.0.0.0:7447 --certificate certificate.pem --key key.pem");
  if (const auto stop = options.Parse(arguments)) {
    exit_status = *stop;
    return std::nullopt;
  }

  if (settings.database.empty())
    return BadInput("name a database with --database or WARPWATCH_DATABASE");
  if (keep_days < 1 || keep_days > kMaxKeepDays)
    return BadInput("--keep must be a positive number of days");
  settings.keep = absl::Hours(24 * keep_days);
  ASSIGN_OR_RETURN(const double lease_seconds, ParseSeconds(lease));
  settings.lease = absl::Seconds(std::max(1.0, lease_seconds));
  if (!certificate.empty() || !key.empty()) {
    ASSIGN_OR_RETURN(settings.identity, ReadIdentity(certificate, key));
  }
  if (settings.trusts_socket && (behind_proxy || !settings.address.starts_with("unix:")))
    return BadInput("--trust-socket needs a unix: address, and cannot be used with --behind-proxy");
  ChooseWebAddress(settings);
  RETURN_IF_ERROR(ChooseWebUrl(settings));
  for (const std::string& address : {settings.address, settings.web_address}) {
    if (address.empty() || IsLocalAddress(address) || settings.identity || behind_proxy) continue;
    return BadInput(
        "{} is not a local address, so it needs TLS: give --certificate and --key, which "
        "`warpwatch-server init` makes, or --behind-proxy if a proxy provides it",
        address);
  }
  return settings;
}

}  // namespace warpwatch
