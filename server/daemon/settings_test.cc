#include "server/daemon/settings.h"

#include <gmock/gmock.h>

#include "lib/files/locations.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

absl::StatusOr<ServerSettings> SettingsFrom(Strings arguments) {
  arguments.insert(arguments.end(), {"--database", "unused"});
  int exit_status = 0;
  ASSIGN_OR_RETURN(const std::optional<ServerSettings> settings,
                   ReadSettings(arguments, exit_status));
  return settings.value();
}

std::string UrlWithACertificateFor(const Strings& hosts) {
  const ScratchFolder scratch = Must(ScratchFolder::In(fs::temp_directory_path()));
  const fs::path file = scratch.path() / "both.pem";
  const Identity identity = Must(MakeIdentity(hosts));
  Must(WriteFile(file, identity.certificate + identity.key));
  const Strings arguments = {"--listen", "0.0.0.0:7447", "--certificate", file, "--key", file};
  return Must(SettingsFrom(arguments)).web_url;
}

TEST(ServerSettings, LinksUseANameThatTheCertificateHas) {
  EXPECT_EQ(UrlWithACertificateFor({"localhost", "farm.example.org", "other"}),
            "https://farm.example.org:7448");
  EXPECT_EQ(UrlWithACertificateFor({"127.0.0.1", "192.0.2.7"}), "https://192.0.2.7:7448");
  EXPECT_EQ(UrlWithACertificateFor({"other", HostName()}), "https://" + HostName() + ":7448");
  EXPECT_EQ(UrlWithACertificateFor({"localhost"}), "https://" + HostName() + ":7448");
}

TEST(ServerSettings, TheUrlOfThePagesIsHttpOrHttpsAndHasNoPath) {
  for (const std::string url :
       {"https://farm.example.org", "http://my_farm:80", "http://[::1]:80"}) {
    EXPECT_EQ(Must(SettingsFrom({"--url", url})).web_url, url);
    EXPECT_EQ(Must(SettingsFrom({"--url", url + "/"})).web_url, url);
  }
  for (const char* url : {"farm.example.org", "ftp://farm", "https://farm/pages", "https://a b"})
    EXPECT_THAT(ErrorOf(SettingsFrom({"--url", url})), HasSubstr("with no path")) << url;
}

TEST(ServerSettings, ThePagesDefaultToTheHostThatServesGrpc) {
  EXPECT_EQ(Must(SettingsFrom({"--listen", "[::1]:9"})).web_url, "http://[::1]:7448");
  EXPECT_EQ(Must(SettingsFrom({"--listen", "[::]:9", "--behind-proxy"})).web_url,
            "http://" + HostName() + ":7448");
  EXPECT_EQ(Must(SettingsFrom({"--listen", "unix:farm:9"})).web_url, "");
  EXPECT_EQ(Must(SettingsFrom({"--web", "none"})).web_url, "");
}

TEST(ServerSettings, OnlyALocalAddressIsAllowedWithoutTls) {
  for (const char* address : {"localhost:9", "127.0.0.1:9", "127.1:9", "[::1]:9", "unix:/farm"})
    EXPECT_EQ(ErrorOf(SettingsFrom({"--listen", address})), "") << address;
  for (const char* address :
       {"0.0.0.0:9", "[::]:9", "127.example.org:9", "localhost", "a@localhost:9"})
    EXPECT_THAT(ErrorOf(SettingsFrom({"--listen", address})), HasSubstr("needs TLS")) << address;
}

}  // namespace
}  // namespace warpwatch
