#include <algorithm>
#include <vector>
#include "client/commands/command.h"
#include "client/console/console.h"
#include "client/console/fleet.h"
#include "client/local/local_farm.h"
#include "lib/files/locations.h"
#include "lib/text/version.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {
namespace {

absl::StatusOr<int> ListToolkits(const Invocation& invocation) {
  if (invocation.local()) {
    RETURN_IF_ERROR(LocalFarm(Home()).Up(LocalFarm::kRestartOutdated));
    RETURN_IF_ERROR(LocalFarm(Home()).Rescan());
  }
  ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
  ASSIGN_OR_RETURN(const auto fleet, farm.Call(v1::ListWorkersRequest()));
  std::vector<v1::ToolkitOffer> offers;
  for (const v1::Worker& worker : fleet.workers()) {
    if (!worker.online()) continue;
    for (const std::string& problem : worker.inventory().problems()) {
      Tell("Worker {}: {}", worker.name(), problem);
    }
    for (const v1::Toolkit& toolkit : worker.inventory().toolkits()) {
      v1::ToolkitOffer& offer = offers.emplace_back();
      offer.set_version(toolkit.version());
      offer.set_worker(worker.name());
      *offer.mutable_toolkit() = toolkit;
    }
  }
  std::ranges::stable_sort(offers, OlderVersion(), &v1::ToolkitOffer::version);
  v1::ToolkitList list;
  list.mutable_toolkits()->Add(offers.begin(), offers.end());
  invocation.Print(list, RenderToolkits(list));
  return 0;
}

}  // namespace

CliCommand ToolkitListCommand(Options& parent) {
  Options options = parent.AddCommand("list", "List the toolkits of the farm's online workers");
  options.SetExamples("  warpwatch toolkit list");
  return {options, ListToolkits};
}

}  // namespace warpwatch
