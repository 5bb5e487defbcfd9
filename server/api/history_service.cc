#include "server/api/services.h"
#include "server/history/impact.h"
#include "server/history/imports.h"
#include "server/history/past.h"
#include "server/store/regression_states.h"
#include "warpwatch/v1/history_service.grpc.pb.h"

namespace warpwatch {
namespace {

class HistoryService : public v1::HistoryService::Service {
 public:
  explicit HistoryService(Site& site) : site_(site), database_(site.database) {}

  WARPWATCH_CALL(ImportResults) {
    if (!request.readings().empty()) {
      call.audit_detail = fmt::format("{} {} of {}", request.remove() ? "remove" : "add",
                                      Count(request.readings_size(), "reading"),
                                      request.readings(0).entry().track().suite());
    }
    ASSIGN_OR_RETURN(response,
                     warpwatch::ImportResults(database_, request, call.caller, site_.web_url));
    return absl::OkStatus();
  }

  WARPWATCH_CALL(GetHistory) {
    ASSIGN_OR_RETURN(response, warpwatch::GetHistory(database_, request));
    return absl::OkStatus();
  }

  WARPWATCH_CALL(CompareHistory) {
    ASSIGN_OR_RETURN(response, warpwatch::CompareHistory(database_, request));
    return absl::OkStatus();
  }

  WARPWATCH_CALL(ListRegressions) {
    if (!std::ranges::all_of(request.states(), v1::RegressionState_IsValid))
      return BadInput("the request has an unknown regression state");
    return database_.Transact([&](Transaction& transaction) {
      response = warpwatch::ListRegressions(transaction, request, site_.web_url);
      if (!response.regressions().empty() || request.suite().empty()) return absl::OkStatus();
      // The list may be empty because the suite's name is misspelled.
      return CheckSuite(transaction, request.suite());
    });
  }

  WARPWATCH_CALL(TriageRegression) {
    v1::TriageRegressionRequest event = request;
    event.set_user(call.EffectiveUser(request.user()));
    call.audit_detail = fmt::format("regression {}", request.regression());
    ASSIGN_OR_RETURN(response, Triage(database_, event, site_.web_url));
    return absl::OkStatus();
  }

 private:
  Site& site_;
  Database& database_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeHistoryService(Site& site) {
  return std::make_unique<HistoryService>(site);
}

}  // namespace warpwatch
