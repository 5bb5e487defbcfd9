// The gRPC services, which the .proto files specify. Each handler authorizes the caller, validates
// the request, and calls the rest of the server.
#pragma once

#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/service_type.h>

#include <memory>

#include "server/api/site.h"

namespace warpwatch {

class Dispatcher;

std::unique_ptr<grpc::Service> MakeAdminService(Site& site);
std::unique_ptr<grpc::Service> MakeBlobService(Site& site);
std::unique_ptr<grpc::Service> MakeFarmService(Site& site);
std::unique_ptr<grpc::Service> MakeHistoryService(Site& site);
std::unique_ptr<grpc::Service> MakeInvestigationService(Site& site);
std::unique_ptr<grpc::Service> MakeSweepService(Site& site);
std::unique_ptr<grpc::Service> MakeWorkerService(Site& site, Dispatcher& dispatcher);

inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), Message(status)};
}

// Returns an empty string if the call has no such header.
std::string HeaderOf(const grpc::ServerContextBase& context, const char* name);

// Returns the caller if it may call `method`. A refusal is recorded in the audit log.
absl::StatusOr<Caller> Authorize(Site& site, const grpc::ServerContextBase& context,
                                 const std::string& method);

// What a handler gets besides its request and response.
struct CallContext {
  Caller caller;
  // The handler may describe the subject of the call here, for the audit log.
  std::string audit_detail;

  // Returns the user to record for the call. The name in the request is believed only from the
  // owner of a trusted socket, who has no token.
  std::string EffectiveUser(const std::string& claimed) const {
    return caller.token == 0 ? claimed : caller.name;
  }
};

// Authorizes the caller, runs `handle`, and audits the outcome.
grpc::Status ServeCall(Site& site, const grpc::ServerContextBase& context, const char* method,
                       const std::function<absl::Status(CallContext&)>& handle);

// Defines the handler of a unary RPC, in a service class that has a member `site_`. The function
// body that follows the macro can use `call`, `request` and `response`, and returns an
// absl::Status.
#define WARPWATCH_CALL(Name)                                                                \
  grpc::Status Name(grpc::ServerContext* context, const v1::Name##Request* request,         \
                    v1::Name##Response* response) override {                                \
    return ServeCall(site_, *context, #Name,                                                \
                     [&](CallContext& call) { return Handle(call, *request, *response); }); \
  }                                                                                         \
  absl::Status Handle([[maybe_unused]] CallContext& call,                                   \
                      [[maybe_unused]] const v1::Name##Request& request,                    \
                      [[maybe_unused]] v1::Name##Response& response)

}  // namespace warpwatch
