#include "server/web/http.h"

#include <re2/re2.h>
#include <boost/asio.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/ssl.hpp>

#include <future>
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
// Downloads have threads of their own, so that they cannot hold up pages. Further downloads wait.
constexpr std::size_t kDownloadThreads = 4;
constexpr int kMaxConnections = 512;
constexpr std::size_t kMaxBodyBytes = 64 << 10;
constexpr std::chrono::seconds kIoTimeout(30);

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

template <class Body>
http::response<Body> MessageWithHeaders(const HttpResponse& response, bool keep_alive) {
  http::response<Body> message;
  message.result(response.status);
  message.set(http::field::content_type, response.type);
  for (const auto& [name, value] : response.headers) message.set(name, value);
  message.keep_alive(keep_alive);
  return message;
}

// One chunk of HTTP's chunked transfer encoding.
std::string EncodeChunk(std::string_view bytes) {
  return fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes);
}

template <class Stream>
asio::awaitable<void> SendBytes(Stream& stream, std::string bytes) {
  beast::get_lowest_layer(stream).expires_after(kIoTimeout);
  co_await asio::async_write(stream, asio::buffer(bytes), asio::use_awaitable);
}

// Returns whether the whole download was written to the sink.
asio::awaitable<bool> RunDownload(const ByteSource& download, const ByteSink& sink) {
  co_return download(sink).ok();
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
      const bool head_only = parser.get().method() == http::verb::head;
      beast::get_lowest_layer(stream).expires_after(kIoTimeout);
      if (!response.download) {
        auto message = MessageWithHeaders<http::string_body>(response, keep_alive);
        message.body() = std::move(response.body);
        message.prepare_payload();
        if (head_only) message.body().clear();
        co_await http::async_write(stream, message, asio::use_awaitable);
        continue;
      }
      // HTTP/1.0 has no chunked encoding, so there a download ends with the connection.
      const bool chunked = parser.get().version() >= 11;
      keep_alive = keep_alive && chunked;
      auto message = MessageWithHeaders<http::empty_body>(response, keep_alive);
      message.chunked(chunked);
      http::response_serializer<http::empty_body> header(message);
      co_await http::async_write_header(stream, header, asio::use_awaitable);
      if (head_only) continue;
      const bool complete = co_await SendDownload(stream, response.download, chunked);
      if (!complete) co_return;
    }
  }

  // The download runs on one of download_threads_, and blocks while each of its pieces is sent.
  template <class Stream>
  asio::awaitable<bool> SendDownload(Stream& stream, const ByteSource& download, bool chunked) {
    const asio::any_io_executor strand = co_await asio::this_coro::executor;
    const ByteSink send = [&](std::string_view piece) {
      if (piece.empty()) return absl::OkStatus();
      std::string bytes = chunked ? EncodeChunk(piece) : std::string(piece);
      return AwaitSent(
          asio::co_spawn(strand, SendBytes(stream, std::move(bytes)), asio::use_future));
    };
    const bool complete = co_await asio::co_spawn(download_threads_, RunDownload(download, send),
                                                  asio::use_awaitable);
    // An empty chunk ends the body.
    if (complete && chunked) co_await SendBytes(stream, EncodeChunk(""));
    co_return complete;
  }

  absl::Status AwaitSent(std::future<void> sent) const {
    while (sent.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
      if (io_.stopped()) return absl::CancelledError("the server is stopping");
    }
    try {
      sent.get();
      return absl::OkStatus();
    } catch (const boost::system::system_error& error) {
      return absl::CancelledError(error.code().message());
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
  asio::thread_pool download_threads_{kDownloadThreads};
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
