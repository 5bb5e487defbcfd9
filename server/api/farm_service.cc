#include "lib/report/summary.h"
#include "server/api/services.h"
#include "server/jobs/progress.h"
#include "server/jobs/report.h"
#include "server/jobs/submission.h"
#include "server/store/investigations.h"
#include "server/store/jobs.h"
#include "server/store/queue.h"
#include "server/store/retention.h"
#include "warpwatch/v1/farm_service.grpc.pb.h"

namespace warpwatch {
namespace {

class FarmService : public v1::FarmService::Service {
 public:
  explicit FarmService(Site& site) : site_(site), database_(site.database) {}

  WARPWATCH_CALL(SubmitJob) {
    v1::JobRequest job = request.request();
    job.set_user(call.EffectiveUser(job.user()));
    // Only the jobs that the farm submits itself have a purpose.
    job.clear_purpose();
    ASSIGN_OR_RETURN(const v1::JobPlan plan, PrepareJob(database_, job));
    ASSIGN_OR_RETURN(const std::int64_t number, InsertJob(database_, plan));
    call.audit_detail = fmt::format("job {} of {}", number, job.suite().name());
    response.set_job(number);
    response.set_url(site_.UrlOfJob(number));
    *response.mutable_notes() = plan.notes();
    return absl::OkStatus();
  }

  WARPWATCH_CALL(GetJob) {
    ASSIGN_OR_RETURN(const StoredJob job,
                     LoadJob(database_, request.job(), /*with_results=*/false));
    ASSIGN_OR_RETURN(const Fleet fleet, FleetFor(database_, job));
    response = DescribeProgress(job, fleet);
    return absl::OkStatus();
  }

  WARPWATCH_CALL(GetReport) {
    ASSIGN_OR_RETURN(const StoredJob job, LoadJob(database_, request.job(), /*with_results=*/true));
    ASSIGN_OR_RETURN(const Fleet fleet, FleetFor(database_, job));
    response = MakeReport(job, fleet, request.with_samples());
    AddSummaries(response);
    response.set_url(site_.UrlOfJob(request.job()));
    return absl::OkStatus();
  }

  WARPWATCH_CALL(ListJobs) {
    constexpr std::uint32_t kDefaultLimit = 20;
    constexpr std::uint32_t kMaxLimit = 10'000;
    const std::uint32_t limit =
        request.limit() == 0 ? kDefaultLimit : std::min(request.limit(), kMaxLimit);
    ASSIGN_OR_RETURN(const auto jobs, warpwatch::ListJobs(database_, {.before = request.before(),
                                                                      .limit = limit,
                                                                      .all = request.all()}));
    response.mutable_jobs()->Add(jobs.begin(), jobs.end());
    return absl::OkStatus();
  }

  WARPWATCH_CALL(CancelJob) {
    call.audit_detail = fmt::format("job {}", request.job());
    ASSIGN_OR_RETURN(const StoredJob job,
                     LoadJob(database_, request.job(), /*with_results=*/false));
    RETURN_IF_ERROR(RequireOwner(call.caller, job.summary.user(), call.audit_detail));
    ASSIGN_OR_RETURN(const v1::JobState state, warpwatch::CancelJob(database_, request.job()));
    ASSIGN_OR_RETURN(const auto step_jobs, CancelInvestigations(database_, request.job()));
    for (const std::int64_t step_job : step_jobs)
      RETURN_IF_ERROR(warpwatch::CancelJob(database_, step_job));
    response.set_job(request.job());
    response.set_state(state);
    response.set_investigation_cancelled(!step_jobs.empty());
    return absl::OkStatus();
  }

  WARPWATCH_CALL(DeleteJob) {
    call.audit_detail = fmt::format("job {}", request.job());
    ASSIGN_OR_RETURN(const StoredJob job,
                     LoadJob(database_, request.job(), /*with_results=*/false));
    RETURN_IF_ERROR(RequireOwner(call.caller, job.summary.user(), call.audit_detail));
    ASSIGN_OR_RETURN(const auto jobs, warpwatch::DeleteJob(database_, request.job()));
    response.mutable_jobs()->Add(jobs.begin(), jobs.end());
    return absl::OkStatus();
  }

  WARPWATCH_CALL(ReadLog) {
    ASSIGN_OR_RETURN(response, warpwatch::ReadLog(database_, request));
    return absl::OkStatus();
  }

  WARPWATCH_CALL(ListWorkers) {
    ASSIGN_OR_RETURN(const Fleet fleet, warpwatch::ListWorkers(database_));
    response.mutable_workers()->Add(fleet.begin(), fleet.end());
    return absl::OkStatus();
  }

 private:
  Site& site_;
  Database& database_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeFarmService(Site& site) {
  return std::make_unique<FarmService>(site);
}

}  // namespace warpwatch
