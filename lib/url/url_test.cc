#include "lib/url/url.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

FormFields QueryOf(std::string_view target) { return Must(ParseRequestTarget(target)).query; }

TEST(RequestTarget, SplitsThePathFromTheQuery) {
  const RequestTarget target = Must(ParseRequestTarget("/jobs/1/log?task=2&rows=all"));
  EXPECT_EQ(target.path, "/jobs/1/log");
  EXPECT_EQ(target.query, (FormFields{{"task", "2"}, {"rows", "all"}}));
  EXPECT_THAT(QueryOf("/"), IsEmpty());
  EXPECT_THAT(QueryOf("/?"), IsEmpty());
}

TEST(RequestTarget, ThePathIsNeitherDecodedNorNormalized) {
  for (const char* path : {"/jobs%2F1", "/static/../jobs", "//jobs", "/a+b"})
    EXPECT_EQ(Must(ParseRequestTarget(path)).path, path);
}

TEST(RequestTarget, AcceptsWhatBrowsersLeaveUnescaped) {
  for (const std::string value :
       {"a[0]|{b}^`\\", "k<int,2>*", "\"µs\"#1", "5%", "%zz", "%4", "a=b"})
    EXPECT_EQ(QueryOf("/kernels?kernel=" + value), (FormFields{{"kernel", value}}));
  EXPECT_EQ(Must(ParseRequestTarget("/a[0]")).path, "/a%5B0%5D");
}

TEST(RequestTarget, AFurtherQuestionMarkSeparatesFields) {
  EXPECT_EQ(QueryOf("/jobs?before=9?show=all"), (FormFields{{"before", "9"}, {"show", "all"}}));
}

TEST(RequestTarget, RejectsAMalformedPath) {
  for (const char* target : {"", "jobs", "*", "?a=b", "/jobs%", "/%zz?a=b"})
    EXPECT_TRUE(absl::IsInvalidArgument(ParseRequestTarget(target).status())) << target;
}

TEST(Form, APlusIsASpaceUnlessItIsEscaped) {
  EXPECT_EQ(ParseForm("a+b=c+d%2B%20e"), (FormFields{{"a b", "c d+ e"}}));
}

TEST(Form, ToleratesEmptyAndRepeatedFields) {
  EXPECT_EQ(ParseForm("&a=1&&b&c=&=d&a=2&"), (FormFields{{"a", "2"}, {"b", ""}, {"c", ""}}));
}

TEST(Form, ValuesAreValidText) {
  EXPECT_EQ(ParseForm("note=a%00b%FF%C2%B5?\n"), (FormFields{{"note", "abµ?\n"}}));
}

TEST(UrlWith, OmitsEmptyValues) {
  EXPECT_EQ(UrlWith("/matrix", {{"gpu", ""}}), "/matrix");
  EXPECT_EQ(UrlWith("/matrix", {{"gpu", ""}, {"base", "12.4"}, {"kernel", "k<1, 2>"}}),
            "/matrix?base=12.4&kernel=k%3C1%2C%202%3E");
}

TEST(UrlWith, AnyKernelNameSurvivesARoundTrip) {
  std::string name = "void k<a&, b*>(µ) %41";
  for (char character = ' '; character <= '~'; ++character) name += character;
  EXPECT_EQ(QueryOf(UrlWith("/kernels", {{"kernel", name}, {"lane", "g++"}})),
            (FormFields{{"kernel", name}, {"lane", "g++"}}));
}

TEST(UrlInFolder, JoinsWithOneSlash) {
  EXPECT_EQ(Must(UrlInFolder("https://host/redist", "a/b.tar")), "https://host/redist/a/b.tar");
  EXPECT_EQ(Must(UrlInFolder("https://host/redist/", "")), "https://host/redist/");
  EXPECT_EQ(Must(UrlInFolder("http://u:p@[::1]:80", "a")), "http://u:p@[::1]:80/a");
  EXPECT_EQ(Must(UrlInFolder("http://u:p@192.0.2.7.test:80/b", "a")),
            "http://u:p@192.0.2.7.test:80/b/a");
  EXPECT_EQ(Must(UrlInFolder("file:///mnt/redist", "a")), "file:///mnt/redist/a");
  EXPECT_EQ(Must(UrlInFolder("https://host/redist?key=1", "a")), "https://host/redist/a?key=1");
}

TEST(UrlInFolder, EscapesOnlyWhatIsNotYetEscaped) {
  EXPECT_EQ(Must(UrlInFolder("http://host/a%20b/[µ]", "c d#.tar")),
            "http://host/a%20b/%5B%C2%B5%5D/c%20d%23.tar");
}

TEST(UrlInFolder, RejectsAMalformedUrl) {
  for (const char* url : {"://host", "http://host:port/"})
    EXPECT_THAT(ErrorOf(UrlInFolder(url, "a")), HasSubstr("not a valid URL")) << url;
}

TEST(HttpOrigin, GivesTheSchemeHostAndPort) {
  for (const std::string host : {"farm:7447", "my_farm.example.org", "[::1]:7447", "192.0.2.7:1",
                                 "192.0.2.7.example.org:7447"}) {
    const HttpOrigin secure = Must(ParseHttpOrigin("https://" + host + "/"));
    EXPECT_TRUE(secure.https);
    EXPECT_EQ(secure.host_and_port, host);
    EXPECT_FALSE(Must(ParseHttpOrigin("http://" + host)).https);
  }
}

TEST(HttpOrigin, RejectsAnythingMore) {
  for (const char* url : {"https://", "https://farm:x", "https://farm/jobs", "https://farm?a",
                          "https://ada@farm", "ftp://farm", "farm:7447"})
    EXPECT_THAT(ErrorOf(ParseHttpOrigin(url)), HasSubstr("is not an address")) << url;
}

}  // namespace
}  // namespace warpwatch
