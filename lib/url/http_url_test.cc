#include "lib/url/url.h"

#include <gtest/gtest.h>

#include <map>

namespace warpwatch {
namespace {

TEST(HttpUrls, TheOriginOfAWebhookOmitsEverySecret) {
  const std::map<std::string, std::string> origins = {
      {"https://hooks.example.org/services/T00/B00/XXXX", "https://hooks.example.org"},
      {"https://teams.example.org/webhookb2/a-1@b-2/IncomingWebhook/c",
       "https://teams.example.org"},
      {"https://flow.example.org:443/run?sp=%2Frun&sig=a+b=", "https://flow.example.org:443"},
      {"https://user:secret@example.org/hook", "https://example.org"},
      {"http://my_host:8080?token=secret", "http://my_host:8080"},
      {"http://example.org?notify=ada@example.com", "http://example.org"},
      {"http://192.0.2.7/hook#part", "http://192.0.2.7"},
      {"http://[2001:db8::1]:8080/hook", "http://[2001:db8::1]:8080"},
      // RFC 3986 does not allow the rest.
      {"https://example.org/{id}/a|b^c/[::1]/100%?tags[]=\"é\"#a#b", "https://example.org"},
      {"https://user:p^[a]%ss#@example.org/", "https://example.org"},
      {"https://bücher.example/hook", "https://bücher.example"},
      {"http://[2001:db8::1]/a|b?c[]=1", "http://[2001:db8::1]"},
      {"http://[fe80::1%25eth0]:80/", "http://[fe80::1]:80"}};
  for (const auto& [text, origin] : origins)
    EXPECT_EQ(ParseHttpUrl(text).value_or(HttpUrl()).Origin(), origin) << text;
}

TEST(HttpUrls, OtherSchemesAndMalformedUrlsAreRejected) {
  for (const char* text :
       {"", "example.org/hook", "ftp://example.org", "file:///hook", "HTTPS://example.org",
        "http://", "http:///hook", "http:example.org", "http://user@/", "http://a@b@example.org",
        "http://example.org#part", "http://example.org:port/", "http://[::1/", "http://a/b c",
        "http://example.org/\r\nHeader:value"}) {
    EXPECT_FALSE(ParseHttpUrl(text)) << text;
  }
}

TEST(HttpUrls, OnlyAHostAndPortAddressHasAHost) {
  EXPECT_EQ(HostOfAddress("localhost:7447"), "localhost");
  EXPECT_EQ(HostOfAddress("[::]:7447"), "[::]");
  EXPECT_EQ(HostOfAddress("[fe80::1%eth0]:7447"), "[fe80::1%eth0]");
  for (const char* address : {"", "localhost", "localhost:", "unix:/run/farm", "localhost:1/path"})
    EXPECT_EQ(HostOfAddress(address), std::nullopt) << address;
}

}  // namespace
}  // namespace warpwatch
