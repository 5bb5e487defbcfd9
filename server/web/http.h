// An HTTP server on Boost.Beast. Only http.cc includes Beast, which is slow to compile.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "lib/files/files.h"
#include "lib/rpc/certificate.h"

namespace warpwatch {

struct HttpRequest {
  std::string method;
  std::string path;
  // The path and query, exactly as they were sent.
  std::string target;
  std::string peer;
  std::string body;
  // Header names are in lower case.
  std::map<std::string, std::string> headers;
  // The decoded fields of the query and of a posted form.
  std::map<std::string, std::string> fields;

  // These two return an empty string if the name is absent.
  std::string Header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
  std::string Field(const std::string& name) const {
    return fields.contains(name) ? fields.at(name) : "";
  }
};

struct HttpResponse {
  int status = 200;
  std::string type = "text/html; charset=utf-8";
  std::string body;
  std::map<std::string, std::string> headers;
  // If set, this is streamed instead of `body`. It runs on another thread after the handler has
  // returned. If it fails, the connection is closed, so the client sees an incomplete response.
  ByteSource download;
};

// Serves until it is destroyed. The handler is called on several threads, and may block. A request
// with a malformed URL gets status 400 and does not reach the handler.
class HttpServer {
 public:
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& address,
                                                           const std::optional<Identity>& identity,
                                                           Handler handler);

  virtual ~HttpServer() = default;
};

}  // namespace warpwatch
