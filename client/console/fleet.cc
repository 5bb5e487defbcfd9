#include "client/console/fleet.h"

#include <unistd.h>

#include <fmt/ranges.h>
#include <map>
#include <set>
#include "lib/codegen/arch.h"
#include "lib/report/table.h"
#include "lib/report/workers.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

template <class Range>
std::string JoinOrNone(const Range& items) {
  return std::empty(items) ? "none" : fmt::to_string(fmt::join(items, ", "));
}

std::string ArchRange(const v1::Toolkit& toolkit) {
  std::set<int> numbers;
  for (const std::string& name : toolkit.archs()) {
    if (const auto arch = Arch::Parse(name)) numbers.insert(arch->major * 10 + arch->minor);
  }
  return numbers.empty() ? "" : fmt::format("sm_{}–{}", *numbers.begin(), *numbers.rbegin());
}

// Drops the package from a name such as "gcc 12.2.0 (Debian 12.2.0-14)".
std::string ShortCompilerName(const std::string& name) { return name.substr(0, name.find(" (")); }

}  // namespace

std::string RenderWorkers(const google::protobuf::RepeatedPtrField<v1::Worker>& workers) {
  if (workers.empty())
    return "No workers; start one with `WARPWATCH_TOKEN=ww_… warpwatch-worker --server ADDRESS`.\n";
  Table table({"WORKER", "STATE", "GPUS", "DRIVER", ">BUILD SLOTS", "SYSTEM"});
  for (const v1::Worker& worker : workers) {
    const v1::Inventory& inventory = worker.inventory();
    Strings notes = FactsOf(worker);
    for (const std::string& problem : ProblemsOf(worker)) notes.push_back("problem: " + problem);
    table.Add({worker.name(), StateWords(worker), GpusOf(inventory), inventory.driver().version(),
               std::to_string(inventory.build_slots()), inventory.platform().os()},
              notes, worker.online() ? Colour::kPlain : Colour::kYellow);
  }
  return table.Render(WantsColour(STDOUT_FILENO));
}

std::string RenderToolkits(const v1::ToolkitList& list) {
  if (list.toolkits().empty()) return "No toolkits; `warpwatch toolkit add 12.4 12.6` adds two.\n";
  Table table({"TOOLKIT", "WORKER", "ARCHS", "HOST COMPILER", "CUPTI", "FOLDER"});
  for (const v1::ToolkitOffer& offer : list.toolkits()) {
    const v1::Toolkit& toolkit = offer.toolkit();
    const std::string compiler = toolkit.host_compilers().empty()
                                     ? "none supported"
                                     : ShortCompilerName(toolkit.host_compilers(0).name());
    Strings libraries;
    for (const v1::Library& library : toolkit.libraries()) libraries.push_back(library.name());
    table.Add({offer.version(), offer.worker(), ArchRange(toolkit), compiler,
               toolkit.cupti_path().empty() ? "no" : "yes", toolkit.root()},
              {"libraries: " + JoinOrNone(libraries)});
  }
  return table.Render(WantsColour(STDOUT_FILENO));
}

}  // namespace warpwatch
