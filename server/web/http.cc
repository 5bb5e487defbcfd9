#include "server/web/http.h"

#include <re2/re2.h>
#include <boost/asio.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/ssl.hpp>

#include <thread>
#include <utility>

#include "lib/url/url.h"

namespace warpwatch {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using Tcp = asio::ip::tcp;

constexpr int kHttpThreads = 6;
constexpr int kMaxConnections = 512;
constexpr std::size_t kMaxBodyBytes = 64 << 10;
constexpr std::chrono::seconds kIoTimeout(30);
constexpr std::chrono::minutes kDownloadTimeout(50);

absl::StatusOr<HttpRequest> ToHttpRequest(const http::request<http::string_body>& message,
                                          const std::string& peer) {
  HttpRequest request{.method = std::string(message.method_string()),
                      .target = std::string(message.target()),
                      .peer = peer,
                      .body = message.body()};
  ASSIGN_OR_RETURN(RequestTarget target, ParseRequestTarget(request.target));
  request.path = std::move(target.path);
  // A posted field overrides a query field of the same name.
  request.fields = ParseForm(request.body);
  request.fields.merge(target.query);
  for (const auto& header : message)
    request.headers[Lower(std::string(header.name_string()))] = std::string(header.value());
  return request;
}

class BeastServer : public HttpServer {
 public:
  BeastServer(const std::string& host, const std::string& port,
              const std::optional<Identity>& identity, Handler handler)
      : handler_(std::move(handler)) {
    if (identity) {
      tls_.emplace(asio::ssl::context::tls_server);
      SSL_CTX_set_min_proto_version(tls_->native_handle(), TLS1_2_VERSION);
      tls_->use_certificate_chain(asio::buffer(identity->certificate));
      tls_->use_private_key(asio::buffer(identity->key), asio::ssl::context::pem);
    }
    acceptor_ = Tcp::acceptor(io_, *Tcp::resolver(io_).resolve(host, port).begin());
    asio::co_spawn(io_, Accept(), asio::detached);
    for (int i = 0; i < kHttpThreads; ++i) threads_.emplace_back([this] { io_.run(); });
  }

  ~BeastServer() override { io_.stop(); }

 private:
  asio::awaitable<void> Accept() {
    while (true) {
      boost::system::error_code error;
      Tcp::socket socket =
          co_await acceptor_.async_accept(asio::any_io_executor(asio::make_strand(io_)),
                                          asio::redirect_error(asio::use_awaitable, error));
      if (error) {
        // An error such as running out of descriptors would otherwise make this loop spin.
        asio::steady_timer pause(io_, std::chrono::milliseconds(100));
        co_await pause.async_wait(asio::use_awaitable);
      } else if (connections_ < kMaxConnections) {
        ++connections_;
        const auto strand = socket.get_executor();
        // A connection ends with an exception when its peer disconnects or sends invalid HTTP.
        asio::co_spawn(strand, ServeConnection(beast::tcp_stream(std::move(socket))),
                       [this](const std::exception_ptr&) { --connections_; });
      }
    }
  }

  asio::awaitable<void> ServeConnection(beast::tcp_stream stream) {
    const std::string peer = stream.socket().remote_endpoint().address().to_string();
    stream.socket().set_option(Tcp::no_delay(true));
    if (!tls_) {
      co_await ServeRequests(stream, peer);
      co_return;
    }
    stream.expires_after(kIoTimeout);
    beast::ssl_stream<beast::tcp_stream> secure(std::move(stream), *tls_);
    co_await secure.async_handshake(asio::ssl::stream_base::server, asio::use_awaitable);
    co_await ServeRequests(secure, peer);
  }

  template <class Stream>
  asio::awaitable<void> ServeRequests(Stream& stream, const std::string& peer) {
    beast::flat_buffer buffer;
    for (bool keep_alive = true; keep_alive;) {
      http::request_parser<http::string_body> parser;
      parser.body_limit(kMaxBodyBytes);
      parser.header_limit(kMaxBodyBytes);
      beast::get_lowest_layer(stream).expires_after(kIoTimeout);
      co_await http::async_read(stream, buffer, parser, asio::use_awaitable);
      keep_alive = parser.get().keep_alive();
      HttpResponse response = Respond(parser.get(), peer);
      const auto set_headers = [&](auto& message) {
        message.result(response.status);
        message.set(http::field::content_type, response.type);
        for (const auto& [name, value] : response.headers) message.set(name, value);
        message.keep_alive(keep_alive);
        message.prepare_payload();
      };
      beast::get_lowest_layer(stream).expires_after(response.download ? kDownloadTimeout
                                                                      : kIoTimeout);
      if (response.download) {
        http::response<http::file_body> message;
        boost::system::error_code error;
        message.body().open(ListFolder(response.download->path()).at(0).c_str(),
                            beast::file_mode::scan, error);
        if (error) co_return;
        set_headers(message);
        co_await http::async_write(stream, message, asio::use_awaitable);
      } else {
        http::response<http::string_body> message;
        message.body() = std::move(response.body);
        set_headers(message);
        if (parser.get().method() == http::verb::head) message.body().clear();
        co_await http::async_write(stream, message, asio::use_awaitable);
      }
    }
  }

  HttpResponse Respond(const http::request<http::string_body>& message,
                       const std::string& peer) const {
    const absl::StatusOr<HttpRequest> request = ToHttpRequest(message, peer);
    if (request.ok()) return handler_(*request);
    return {.status = 400, .type = "text/plain", .body = Message(request.status()) + "\n"};
  }

  const Handler handler_;
  std::atomic<int> connections_ = 0;
  std::optional<asio::ssl::context> tls_;
  asio::io_context io_;
  Tcp::acceptor acceptor_{io_};
  std::vector<std::jthread> threads_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(
    const std::string& address, const std::optional<Identity>& identity, Handler handler) {
  std::string host, port;
  // The address is HOST:PORT, and an IPv6 host is in brackets.
  if (!RE2::FullMatch(address, R"(\[?(.+?)\]?:(\d+))", &host, &port))
    return BadInput("\"{}\" is not an address such as 127.0.0.1:7448", address);
  try {
    return std::make_unique<BeastServer>(host, port, identity, std::move(handler));
  } catch (const boost::system::system_error& error) {
    return Failure("cannot serve pages on {}: {}", address, error.code().message());
  }
}

}  // namespace warpwatch
