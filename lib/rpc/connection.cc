#include "lib/rpc/connection.h"

#include <absl/time/clock.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <re2/re2.h>
#include "lib/rpc/certificate.h"
#include "lib/url/url.h"
#include "warpwatch/v1/admin_service.grpc.pb.h"
#include "warpwatch/v1/blob_service.grpc.pb.h"
#include "warpwatch/v1/farm_service.grpc.pb.h"
#include "warpwatch/v1/history_service.grpc.pb.h"
#include "warpwatch/v1/investigation_service.grpc.pb.h"
#include "warpwatch/v1/sweep_service.grpc.pb.h"
#include "warpwatch/v1/worker_service.grpc.pb.h"

namespace warpwatch {

Connection::Connection(std::string address, std::string_view token) : address_(std::move(address)) {
  // A pasted token may include quotes or line breaks.
  const std::string full_token = fmt::to_string(fmt::join(Split(token, " \t\r\n\"'"), ""));
  // A token has the form SECRET or SECRET.CERTIFICATE, and only the secret is sent.
  token_ = full_token.substr(0, full_token.find('.'));
  const std::string certificate = CertificateIn(full_token);
  if (!RE2::FullMatch(token_, "[[:graph:]]*") || (token_ != full_token && certificate.empty()))
    setup_error_ = absl::UnauthenticatedError("the token is damaged or truncated; copy all of it");
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  // Without this, all channels to one address would share one TCP connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Keepalive pings detect a network that silently drops all packets.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 20'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 10'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  std::string target = address_;
  bool tls = !certificate.empty() && !address_.starts_with("unix:");
  // Any other address is a gRPC target name, which gRPC parses.
  if (address_.starts_with("https://") || address_.starts_with("http://")) {
    const absl::StatusOr<HttpOrigin> origin = ParseHttpOrigin(address_);
    if (!origin.ok()) {
      setup_error_.Update(origin.status());
      return;
    }
    target = origin->host_and_port;
    tls = origin->https;
  }
  channel_ = grpc::CreateCustomChannel(target,
                                       tls ? grpc::SslCredentials({.pem_root_certs = certificate})
                                           : grpc::InsecureChannelCredentials(),
                                       arguments);
}

absl::Status Connection::InContext(
    const std::stop_token& stop, absl::Duration time_limit,
    const std::function<grpc::Status(grpc::ClientContext&)>& call) const {
  RETURN_IF_ERROR(setup_error_);
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + time_limit));
  if (!token_.empty()) context.AddMetadata("authorization", "Bearer " + token_);
  if (!attempt_.empty()) context.AddMetadata(kAttemptHeader, attempt_);
  const std::stop_callback on_stop(stop, [&] { context.TryCancel(); });
  const grpc::Status status = call(context);
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  const bool cancelled_by_peer = code == absl::StatusCode::kCancelled && !stop.stop_requested();
  if (cancelled_by_peer || code == absl::StatusCode::kUnavailable ||
      code == absl::StatusCode::kDeadlineExceeded) {
    // Without the certificate that a token carries, the connection itself fails.
    const bool lacks_token = token_.empty() && !address_.starts_with("unix:");
    return Error(absl::StatusCode::kUnavailable, "the farm at {} is not available ({}){}", address_,
                 status.error_message(),
                 lacks_token ? "; it needs a token, and WARPWATCH_TOKEN has none" : "");
  }
  const std::string& message = status.error_message();
  if (RE2::PartialMatch(message, "^Received (RST_STREAM|http2 header with status: 413)")) {
    return Error(code,
                 "{}; a proxy may have refused a large upload, as nginx does without "
                 "`client_max_body_size 0`",
                 message);
  }
  return {code, message};
}

#define WARPWATCH_DEFINE_CALL(service, method)                                                    \
  absl::StatusOr<v1::method##Response> Connection::Call(                                          \
      const v1::method##Request& request, const std::stop_token& stop, absl::Duration time_limit) \
      const {                                                                                     \
    v1::method##Response response;                                                                \
    RETURN_IF_ERROR(InContext(stop, time_limit, [&](grpc::ClientContext& context) {               \
      return v1::service::NewStub(channel_)->method(&context, request, &response);                \
    }));                                                                                          \
    return response;                                                                              \
  }
WARPWATCH_UNARY_CALLS(WARPWATCH_DEFINE_CALL)
#undef WARPWATCH_DEFINE_CALL

}  // namespace warpwatch
