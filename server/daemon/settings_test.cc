#include "server/daemon/settings.h"

#include <gmock/gmock.h>

#include "lib/files/locations.h"
#include "tests/support/rig.h"

namespace warpwatch {
namespace {

std::string UrlWithACertificateFor(const Strings& hosts) {
  const ScratchFolder scratch = Must(ScratchFolder::In(fs::temp_directory_path()));
  const fs::path file = scratch.path() / "both.pem";
  const Identity identity = Must(MakeIdentity(hosts));
  Must(WriteFile(file, identity.certificate + identity.key));
  int status = 0;
  return Must(ReadSettings({"--database", "unused", "--listen", "0.0.0.0:7447", "--certificate",
                            file, "--key", file},
                           status))
      .value_or(ServerSettings())
      .web_url;
}

TEST(ServerSettings, LinksUseANameThatTheCertificateHas) {
  EXPECT_EQ(UrlWithACertificateFor({"localhost", "farm.example.org", "other"}),
            "https://farm.example.org:7448");
  EXPECT_EQ(UrlWithACertificateFor({"127.0.0.1", "192.0.2.7"}), "https://192.0.2.7:7448");
  EXPECT_EQ(UrlWithACertificateFor({"other", HostName()}), "https://" + HostName() + ":7448");
  EXPECT_EQ(UrlWithACertificateFor({"localhost"}), "https://" + HostName() + ":7448");
}

}  // namespace
}  // namespace warpwatch
