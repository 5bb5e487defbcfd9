#include "server/web/http.h"

#include <atomic>
#include <thread>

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

// A server whose downloads are "one two", unless their path is /failing or /endless.
class Downloads : public testing::Test {
 protected:
  absl::Status Produce(const std::string& path, const ByteSink& sink) {
    for (const char* piece : {"one", "", " two"}) RETURN_IF_ERROR(sink(piece));
    if (path == "/failing") return Failure("the database is gone");
    absl::Status sent;
    for (; path == "/endless" && sent.ok(); ++endless_pieces_)
      sent = sink(std::string(1 << 16, 'x'));
    if (!sent.ok()) ++cancelled_;
    return sent;
  }

  Exit Curl(const std::string& options, const std::string& path) const {
    return Must(warpwatch::Run(
        {{"sh", "-c",
          fmt::format("curl --noproxy '*' -s http://{}{} {}", address_, path, options)}}));
  }

  std::atomic<int> endless_pieces_ = 0;
  std::atomic<int> cancelled_ = 0;
  const std::string address_ = fmt::format("127.0.0.1:{}", FreePort());
  std::unique_ptr<HttpServer> server_ =
      Must(HttpServer::Start(address_, std::nullopt, [this](const HttpRequest& request) {
        return HttpResponse{.download = [this, path = request.path](const ByteSink& sink) {
          return Produce(path, sink);
        }};
      }));
};

TEST_F(Downloads, AreCompleteOrElseFailVisibly) {
  for (const char* version : {"--http1.1", "--http1.0"}) {
    const Exit exit = Curl(version, "/");
    EXPECT_EQ(exit.output, "one two") << version;
    EXPECT_EQ(exit.status, 0) << version;
  }
  EXPECT_THAT(Curl("--head", "/endless").output, HasSubstr("200 OK"));
  EXPECT_EQ(endless_pieces_, 0);
  constexpr int kCurlPartialFile = 18;
  EXPECT_EQ(Curl("", "/failing").status, kCurlPartialFile);
}

TEST_F(Downloads, AreSentAsTheyAreMadeAndEndWithTheClientOrTheServer) {
  EXPECT_EQ(Curl("| head -c 9", "/endless").output, "one twoxx");
  Await("the download's end", [&] { return cancelled_ == 1; });
  endless_pieces_ = 0;
  const std::jthread client([&] { Curl("-o /dev/null", "/endless"); });
  Await("the download", [&] { return endless_pieces_ > 0; });
  server_.reset();
  EXPECT_EQ(cancelled_, 2);
}

}  // namespace
}  // namespace warpwatch
