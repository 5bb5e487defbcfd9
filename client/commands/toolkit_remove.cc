#include <algorithm>
#include <vector>

#include "client/commands/command.h"
#include "client/console/console.h"
#include "client/local/local_farm.h"
#include "client/toolkits/install.h"
#include "lib/files/locations.h"

namespace warpwatch {
namespace {

// A build that lost its toolkit would be reported as broken.
absl::Status CheckIdle(const LocalFarm& farm) {
  ASSIGN_OR_RETURN(const auto pids, farm.Pids());
  if (!pids.contains("server")) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto fleet, farm.Connect().Call(v1::ListWorkersRequest()));
  if (std::ranges::none_of(fleet.workers(), &v1::Worker::running_tasks)) return absl::OkStatus();
  return BadInput("the local farm is running tasks; wait for them, or cancel their jobs");
}

class ToolkitRemove {
 public:
  void Declare(Options& options) {
    options.Add("VERSION", "", versions_, /*separator=*/',',
                "A version that `toolkit add` installed");
    options.SetExamples("  warpwatch toolkit remove 12.4 12.6");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    v1::ToolkitList list;
    for (const std::string& version : Trimmed(versions_)) {
      v1::ToolkitOffer& offer = *list.add_toolkits();
      ASSIGN_OR_RETURN(*offer.mutable_toolkit(), FindInstalledToolkit(version, Home()));
      offer.set_version(offer.toolkit().version());
    }
    if (!invocation.local()) Tell("This command removes toolkits from this machine only.");
    const LocalFarm farm(Home());
    RETURN_IF_ERROR(CheckIdle(farm));
    std::string text;
    for (const v1::ToolkitOffer& offer : list.toolkits()) {
      RETURN_IF_ERROR(UninstallToolkit(offer.toolkit(), Home()));
      text += fmt::format("Removed toolkit {} from {}.\n", offer.version(), offer.toolkit().root());
    }
    RETURN_IF_ERROR(farm.Rescan());
    invocation.Print(list, text);
    return 0;
  }

 private:
  Strings versions_;
};

}  // namespace

CliCommand ToolkitRemoveCommand(Options& parent) {
  return MakeCommand<ToolkitRemove>(
      parent.AddCommand("remove", "Delete toolkits from this machine"));
}

}  // namespace warpwatch
