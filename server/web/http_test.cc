#include "server/web/http.h"

#include "lib/process/process.h"
#include "tests/support/checks.h"
#include "tests/support/rig.h"

namespace warpwatch {
namespace {

// A server that echoes the path and the fields of each request.
class EchoServer : public testing::Test {
 protected:
  static HttpResponse Echo(const HttpRequest& request) {
    std::string text = request.path;
    for (const auto& [name, value] : request.fields) text += fmt::format(" {}=({})", name, value);
    return {.body = text};
  }

  // Sends `target` exactly as given, and returns the response's body followed by its status.
  std::string Send(const std::string& target, const std::string& form = "") const {
    Command curl{{"curl", "--noproxy", "*", "--silent", "--write-out", " %{http_code}",
                  "--request-target", target, "http://" + address_}};
    if (!form.empty()) curl.arguments.insert(curl.arguments.end(), {"--data", form});
    return Must(OutputOf(curl));
  }

  const std::string address_ = fmt::format("127.0.0.1:{}", FreePort());
  const std::unique_ptr<HttpServer> server_ = Must(HttpServer::Start(address_, std::nullopt, Echo));
};

TEST_F(EchoServer, DecodesAQueryAsBrowsersSendIt) {
  EXPECT_EQ(Send("/kernels?kernel=k%3Ca%26,+b*%3E[0]|{}^`5%"),
            "/kernels kernel=(k<a&, b*>[0]|{}^`5%) 200");
}

TEST_F(EchoServer, APostedFieldOverridesTheQuery) {
  EXPECT_EQ(Send("/triage?note=old&state=open", "note=new+text"),
            "/triage note=(new text) state=(open) 200");
}

TEST_F(EchoServer, AMalformedUrlGetsStatus400) {
  for (const char* target : {"/jobs%zz", "jobs"})
    EXPECT_EQ(Send(target), "the request's URL is malformed\n 400") << target;
}

}  // namespace
}  // namespace warpwatch
