// A connection to a farm's server, for clients and workers.
#pragma once

#include <absl/time/time.h>

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "lib/files/files.h"
#include "lib/rpc/unary_calls.h"

namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc

namespace warpwatch {

// Bounds a result or a report; blobs are streamed and have no bound.
inline constexpr int kLargestMessageBytes = 512 << 20;

inline constexpr char kAttemptHeader[] = "warpwatch-attempt";

// Safe to share between threads. A server that cannot be reached gives UNAVAILABLE.
class Connection {
 public:
  // "host:port", "unix:/path", or "https://host:port" for TLS. A token is sent as a bearer token;
  // one that carries a certificate also means TLS, and no other is then trusted.
  Connection(std::string address, std::string_view token);

  // The same connection, with which a worker reaches the blobs of that attempt's task.
  Connection ForAttempt(const std::string& token) const {
    Connection copy = *this;
    copy.attempt_ = token;
    return copy;
  }

  const std::string& address() const { return address_; }

  // Makes the RPC that takes this type of request.
#define WARPWATCH_DECLARE_CALL(service, method)                                 \
  absl::StatusOr<v1::method##Response> Call(const v1::method##Request& request, \
                                            const std::stop_token& stop = {},   \
                                            absl::Duration time_limit = absl::Minutes(2)) const;
  WARPWATCH_UNARY_CALLS(WARPWATCH_DECLARE_CALL)
#undef WARPWATCH_DECLARE_CALL

  // `produce` gives the blob's bytes to the sink that it is passed.
  absl::Status UploadBlob(const std::string& digest,
                          const std::function<absl::Status(const ByteSink&)>& produce,
                          const std::stop_token& stop) const;

  // Fails at the end if the bytes do not have the digest.
  absl::Status DownloadBlob(const std::string& digest, const ByteSink& sink,
                            const std::stop_token& stop) const;

 private:
  absl::Status InContext(const std::stop_token& stop, absl::Duration time_limit,
                         const std::function<grpc::Status(grpc::ClientContext&)>& call) const;

  std::string address_;
  std::string token_;
  std::string attempt_;
  absl::Status fault_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace warpwatch
