// A connection to a farm's server, for clients and workers.
#pragma once

#include <absl/time/time.h>

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "lib/blobs/batch.h"
#include "lib/files/files.h"
#include "lib/rpc/unary_calls.h"

namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc

namespace warpwatch {

// The size limit of a result or a report. Blobs are streamed, and have no limit.
inline constexpr int kMaxMessageBytes = 512 << 20;

inline constexpr char kAttemptHeader[] = "warpwatch-attempt";

// The time limit of a call that may move a lot of data over a slow link. Keepalive pings detect a
// dead link long before this.
inline constexpr absl::Duration kTransferTimeLimit = absl::Hours(24);

// Safe to share between threads. A server that cannot be reached gives UNAVAILABLE.
class Connection {
 public:
  // `address` is "host:port", "unix:/path", or "https://host:port" for TLS. The token is sent as a
  // bearer token. A token that carries a certificate also turns on TLS, and then only that
  // certificate is trusted. If the address or the token is malformed, every call fails.
  Connection(std::string address, std::string_view token);

  // Returns a copy that sends an attempt's token, which lets a worker access that task's blobs.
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

  absl::Status UploadBlob(const std::string& digest, const ByteSource& produce,
                          const std::stop_token& stop) const;

  // Fails at the end if the bytes do not match the digest.
  absl::Status DownloadBlob(const std::string& digest, const ByteSink& sink,
                            const std::stop_token& stop) const;

  // Visits the blobs in order. Reading one fails at its end if its bytes do not match its digest.
  absl::Status DownloadBlobs(const Strings& digests, const BlobVisitor& visit,
                             const std::stop_token& stop) const;

 private:
  absl::Status DownloadBatch(const Strings& digests, const BlobVisitor& visit,
                             const std::stop_token& stop) const;

  // Runs `call` with the credentials, deadline and cancellation set up, and converts its status.
  absl::Status InContext(const std::stop_token& stop, absl::Duration time_limit,
                         const std::function<grpc::Status(grpc::ClientContext&)>& call) const;

  std::string address_;
  std::string token_;
  std::string attempt_;
  absl::Status setup_error_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace warpwatch
