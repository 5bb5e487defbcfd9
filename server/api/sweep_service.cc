#include "server/api/services.h"
#include "server/history/git_source.h"
#include "server/history/lanes.h"
#include "server/history/nights.h"
#include "server/jobs/submission.h"
#include "server/jobs/validate.h"
#include "server/store/regressions.h"
#include "server/store/sweeps.h"
#include "warpwatch/v1/sweep_service.grpc.pb.h"

namespace warpwatch {
namespace {

class SweepService : public v1::SweepService::Service {
 public:
  explicit SweepService(Site& site) : site_(site), database_(site.database) {}

  WARPWATCH_CALL(AddSweep) {
    v1::Sweep sweep = request.sweep();
    sweep.mutable_request()->set_user(call.EffectiveUser(sweep.request().user()));
    sweep.mutable_request()->clear_purpose();
    if (sweep.has_git()) {
      // The server fetches the URL with its own credentials and network access.
      if (call.caller.role != v1::ROLE_ADMINISTRATOR)
        return absl::PermissionDeniedError("only an administrator may add a sweep of a git URL");
      RETURN_IF_ERROR(FetchSuite(database_, sweep));
    }
    if (sweep.name().empty()) sweep.set_name(sweep.request().suite().name());
    call.audit_detail = sweep.name();
    RETURN_IF_ERROR(ValidateSweep(sweep));
    v1::JobRequest one_night = sweep.request();
    one_night.clear_drivers();
    RETURN_IF_ERROR(Validate(one_night));
    RETURN_IF_ERROR(AdoptTrees(database_, sweep.request()));
    if (const auto old = LoadSweep(database_, sweep.name()); old.ok() && request.replace())
      RETURN_IF_ERROR(RequireOwner(call.caller, old->request().user(), "sweep " + sweep.name()));
    ASSIGN_OR_RETURN(const absl::Time next, NextTime(sweep));
    sweep.clear_latest_night();
    sweep.clear_next_time();
    RETURN_IF_ERROR(
        StoreSweep(database_, sweep, TreesOf(sweep.request()), next, request.replace()));
    ASSIGN_OR_RETURN(sweep, LoadSweep(database_, sweep.name()));
    *response.mutable_sweep() = WithoutCredentials(sweep);
    ASSIGN_OR_RETURN(const Fleet fleet, ListWorkers(database_));
    const NightPlan plan = PlanNight(sweep, fleet);
    response.mutable_not_covered()->Add(plan.not_covered.begin(), plan.not_covered.end());
    for (const v1::JobRequest& job : plan.requests) {
      for (const v1::Variant& variant : job.variants()) {
        if (std::ranges::count(response.lanes(), variant.label()) == 0)
          response.add_lanes(variant.label());
      }
    }
    return absl::OkStatus();
  }

  WARPWATCH_CALL(ListSweeps) {
    ASSIGN_OR_RETURN(const auto sweeps, warpwatch::ListSweeps(database_));
    for (const v1::Sweep& sweep : sweeps) *response.add_sweeps() = WithoutCredentials(sweep);
    return absl::OkStatus();
  }

  WARPWATCH_CALL(ChangeSweep) {
    call.audit_detail =
        fmt::format("{} {}", Lower(v1::SweepAction_Name(request.action())), request.name());
    ASSIGN_OR_RETURN(v1::Sweep sweep, LoadSweep(database_, request.name()));
    if (request.action() != v1::SWEEP_ACTION_RUN)
      RETURN_IF_ERROR(RequireOwner(call.caller, sweep.request().user(), "sweep " + sweep.name()));
    RETURN_IF_ERROR(ApplyAction(sweep, request.action()));
    if (request.action() != v1::SWEEP_ACTION_REMOVE) {
      ASSIGN_OR_RETURN(sweep, LoadSweep(database_, request.name()));
    }
    *response.mutable_sweep() = WithoutCredentials(sweep);
    return absl::OkStatus();
  }

  WARPWATCH_CALL(GetNight) {
    ASSIGN_OR_RETURN(const StoredNight stored, LoadNight(database_, request.night()));
    *response.mutable_night() = stored.night;
    response.mutable_night()->clear_reruns();
    v1::ListRegressionsRequest query;
    *query.mutable_regressions() = stored.night.new_regressions();
    query.mutable_regressions()->MergeFrom(stored.night.fixed_regressions());
    query.mutable_regressions()->MergeFrom(stored.night.reopened_regressions());
    query.mutable_regressions()->MergeFrom(stored.night.gone_regressions());
    query.set_limit(query.regressions_size());
    if (query.regressions().empty()) return absl::OkStatus();
    return database_.Transact([&](Transaction& transaction) {
      *response.mutable_regressions() =
          ListRegressions(transaction, query, site_.web_url).regressions();
      return absl::OkStatus();
    });
  }

 private:
  static v1::Sweep WithoutCredentials(v1::Sweep sweep) {
    if (sweep.has_git()) sweep.mutable_git()->set_url(PublicUrl(sweep.git().url()));
    return sweep;
  }

  absl::StatusOr<absl::Time> NextTime(const v1::Sweep& sweep) {
    ASSIGN_OR_RETURN(const absl::Time now, database_.Now());
    return NextTimeOf(sweep, now);
  }

  absl::Status ApplyAction(const v1::Sweep& sweep, v1::SweepAction action) {
    switch (action) {
      case v1::SWEEP_ACTION_RUN:
        return BeginNight(database_, sweep.name());
      case v1::SWEEP_ACTION_PAUSE:
        return ScheduleSweep(database_, sweep.name(), std::nullopt);
      case v1::SWEEP_ACTION_REMOVE:
        return RemoveSweep(database_, sweep.name());
      case v1::SWEEP_ACTION_RESUME: {
        ASSIGN_OR_RETURN(const absl::Time next, NextTime(sweep));
        if (!sweep.paused()) return absl::OkStatus();
        return ScheduleSweep(database_, sweep.name(), next);
      }
      default:
        return BadInput("the request has no valid action for the sweep");
    }
  }

  Site& site_;
  Database& database_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSweepService(Site& site) {
  return std::make_unique<SweepService>(site);
}

}  // namespace warpwatch
