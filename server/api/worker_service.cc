#include <spdlog/spdlog.h>

#include "server/api/dispatcher.h"
#include "server/api/report_writer.h"
#include "server/api/services.h"
#include "server/store/queue.h"
#include "warpwatch/v1/worker_service.grpc.pb.h"

namespace warpwatch {
namespace {

// ClaimTask and FinishTask use gRPC's callback API, so that a waiting call occupies no thread.
using AsyncWorkerService = v1::WorkerService::WithCallbackMethod_ClaimTask<
    v1::WorkerService::WithCallbackMethod_FinishTask<v1::WorkerService::Service>>;

class WorkerService : public AsyncWorkerService {
 public:
  WorkerService(Site& site, Dispatcher& dispatcher)
      : site_(site), dispatcher_(dispatcher), report_writer_(site.database) {}

  WARPWATCH_CALL(RegisterWorker) {
    const std::string& name = request.worker().name();
    call.audit_detail = name;
    if (name.empty() || request.worker().session().empty())
      return BadInput("a worker needs a name and a session");
    spdlog::info("registering worker {}", name);
    return warpwatch::RegisterWorker(site_.database, request, call.caller.name, site_.lease);
  }

  WARPWATCH_CALL(Heartbeat) {
    ASSIGN_OR_RETURN(response, RenewWorker(site_.database, request, site_.lease));
    // Workers send a heartbeat every second, or less often in a large fleet. The interval is also
    // how long a cancelled task may keep running.
    constexpr double kMaxFleetHeartbeatsPerSecond = 100;
    constexpr double kMinHeartbeatsPerLease = 4;
    const auto workers = static_cast<double>(dispatcher_.online_workers());
    const double wanted_seconds = std::max(1.0, workers / kMaxFleetHeartbeatsPerSecond);
    const double max_seconds = absl::ToDoubleSeconds(site_.lease) / kMinHeartbeatsPerLease;
    response.set_interval_seconds(std::min(wanted_seconds, max_seconds));
    return absl::OkStatus();
  }

  WARPWATCH_CALL(AppendLog) { return warpwatch::AppendLog(site_.database, request); }

  // Authorization may query the database, which must not block gRPC's callback threads. So these
  // two calls are authorized on the dispatcher's and the report writer's threads.
  grpc::ServerUnaryReactor* ClaimTask(grpc::CallbackServerContext* context,
                                      const v1::ClaimTaskRequest* request,
                                      v1::ClaimTaskResponse* response) override {
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    dispatcher_.Add(
        {.request = *request,
         .authorize = [this, context] { return Authorize(site_, *context, "ClaimTask").status(); },
         .is_cancelled = [context] { return context->IsCancelled(); },
         .answer =
             [reactor, response](auto claim) {
               if (claim.ok() && *claim) *response->mutable_assignment() = std::move(**claim);
               reactor->Finish(ToGrpc(claim.status()));
             }});
    return reactor;
  }

  grpc::ServerUnaryReactor* FinishTask(grpc::CallbackServerContext* context,
                                       const v1::FinishTaskRequest* request,
                                       v1::FinishTaskResponse*) override {
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    report_writer_.Add(
        {.request = request,
         .authorize = [this, context] { return Authorize(site_, *context, "FinishTask").status(); },
         .answer = [reactor](const absl::Status& outcome) { reactor->Finish(ToGrpc(outcome)); }});
    return reactor;
  }

 private:
  Site& site_;
  Dispatcher& dispatcher_;
  ReportWriter report_writer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeWorkerService(Site& site, Dispatcher& dispatcher) {
  return std::make_unique<WorkerService>(site, dispatcher);
}

}  // namespace warpwatch
