#include "server/api/services.h"
#include "server/explain/advance.h"
#include "server/store/investigations.h"
#include "warpwatch/v1/investigation_service.grpc.pb.h"

namespace warpwatch {
namespace {

class InvestigationService : public v1::InvestigationService::Service {
 public:
  explicit InvestigationService(Site& site) : site_(site), database_(site.database) {}

  WARPWATCH_CALL(StartInvestigation) {
    call.audit_detail = fmt::format("job {}", request.job());
    v1::StartInvestigationRequest with_user = request;
    with_user.set_user(call.EffectiveUser(request.user()));
    ASSIGN_OR_RETURN(const std::int64_t number,
                     warpwatch::StartInvestigation(database_, with_user));
    response.set_investigation(number);
    if (!site_.web_url.empty())
      response.set_url(fmt::format("{}/investigations/{}", site_.web_url, number));
    return absl::OkStatus();
  }

  WARPWATCH_CALL(GetInvestigation) {
    ASSIGN_OR_RETURN(StoredInvestigation stored,
                     LoadInvestigation(database_, request.investigation(), request.with_code()));
    response = std::move(stored.report);
    if (request.with_code()) return absl::OkStatus();
    for (v1::Explanation& explanation : *response.mutable_kernels()) {
      for (v1::CodeDiff& diff : *explanation.mutable_code()) diff.clear_lines();
    }
    return absl::OkStatus();
  }

 private:
  Site& site_;
  Database& database_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeInvestigationService(Site& site) {
  return std::make_unique<InvestigationService>(site);
}

}  // namespace warpwatch
