#include "client/toolkits/fleet.h"

#include "client/console/console.h"
#include "client/job/follow.h"
#include "lib/text/version.h"
#include "warpwatch/v1/admin_service.pb.h"

namespace warpwatch {

absl::StatusOr<v1::ToolkitList> InstallOnFleet(const Connection& farm, const Strings& versions,
                                               const std::set<const CudaLibrary*>& libraries) {
  v1::OrderWorkersRequest order;
  order.set_action(v1::WORKER_ACTION_INSTALL);
  order.mutable_toolkits()->Add(versions.begin(), versions.end());
  for (const CudaLibrary* library : libraries) order.add_libraries(library->name);
  ASSIGN_OR_RETURN(const auto ordered, farm.Call(order));
  SayOnInterrupt("The workers keep installing; `warpwatch workers` shows their progress.");
  v1::ListWorkersResponse fleet;
  RETURN_IF_ERROR(
      Poll(absl::OkStatus, "The workers keep installing", [&]() -> absl::StatusOr<bool> {
        ASSIGN_OR_RETURN(fleet, farm.Call(v1::ListWorkersRequest()));
        const auto busy = std::ranges::count_if(fleet.workers(), [](const v1::Worker& worker) {
          return worker.online() && worker.installing();
        });
        SetLiveLine(fmt::format("Waiting for {}", Count(busy, "worker")));
        if (busy > 0) absl::SleepFor(absl::Seconds(1));
        return busy == 0;
      }));
  v1::ToolkitList list;
  Strings failures;
  for (const v1::Worker& worker : fleet.workers()) {
    if (!worker.online()) {
      Tell("Worker {} is offline, and will install the toolkits when it reconnects.",
           worker.name());
      continue;
    }
    if (!worker.standing().installation_error().empty())
      failures.push_back(worker.name() + ": " + worker.standing().installation_error());
    for (const v1::Toolkit& toolkit : worker.inventory().toolkits()) {
      const bool requested = std::ranges::any_of(versions, [&](const std::string& version) {
        return VersionCovers(version, toolkit.version());
      });
      if (!requested) continue;
      v1::ToolkitOffer& offer = *list.add_toolkits();
      offer.set_version(toolkit.version());
      offer.set_worker(worker.name());
      *offer.mutable_toolkit() = toolkit;
    }
  }
  if (failures.empty()) return list;
  return Failure("{} of {} failed:\n{}", failures.size(), Count(ordered.workers_size(), "worker"),
                 fmt::join(failures, "\n"));
}

}  // namespace warpwatch
