// The page that lists workers, starting with those that are offline or report a problem.
#include "lib/report/workers.h"
#include "lib/compare/selection.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr std::size_t kWorkersPerPage = 100;

Colour WorkerColour(const v1::Worker& worker) {
  if (!worker.online()) return Colour::kRed;
  const bool is_limited = worker.standing().draining() || !ProblemsOf(worker).empty() ||
                          !worker.standing().idle_gpus().empty();
  return is_limited ? Colour::kYellow : Colour::kGreen;
}

}  // namespace

Html NoWorkersHint() {
  return CommandHint(
      "No worker has joined the farm. To add one, make a token, and use it on a machine with a "
      "GPU:",
      "warpwatch token create NAME --role worker\n"
      "WARPWATCH_TOKEN=ww_… warpwatch-worker --server ADDRESS");
}

Page WorkersPage(const PageRequest& request) {
  ASSIGN_OR_RETURN(auto fleet, ListWorkers(request.site.database));
  if (fleet.empty()) {
    return Document(request,
                    {"Workers", MenuEntry::kWorkers,
                     Markup("<h1>Workers</h1>{}", LiveRegion(/*changing=*/true, NoWorkersHint()))});
  }
  std::erase_if(fleet, [&](const v1::Worker& worker) {
    return !NameHas(worker.name() + " " + GpusOf(worker.inventory()), request.Field("name"));
  });
  std::ranges::stable_partition(fleet, [](const v1::Worker& worker) {
    return !worker.online() || !ProblemsOf(worker).empty();
  });
  HtmlTable table({"Worker", "State", "GPUs", "Driver", ">Build slots", "Last seen"});
  const std::size_t first = request.IntegerField("page") * kWorkersPerPage;
  for (std::size_t i = first; i < std::min(first + kWorkersPerPage, fleet.size()); ++i) {
    const v1::Worker& worker = fleet[i];
    const v1::Inventory& inventory = worker.inventory();
    Strings notes = FactsOf(worker);
    notes.push_back(inventory.platform().os());
    const Strings problems = ProblemsOf(worker);
    for (const std::string& problem : problems) notes.push_back("problem: " + problem);
    Html state = Markup("{} ", Badge(StateWords(worker), WorkerColour(worker)));
    if (!problems.empty()) state += Badge(Count(problems.size(), "problem"), Colour::kYellow);
    table.Add({Markup("<b>{}</b>{}", worker.name(), ListOf(notes)), state, GpusOf(inventory),
               inventory.driver().version(), std::to_string(inventory.build_slots()),
               worker.online() ? Html() : TimeHtml(worker.seen_time())});
  }
  Html body = Markup("<h1>Workers</h1>");
  body += FilterForm(TextField(request, "name", "Name or GPU", "any"));
  body += LiveRegion(/*changing=*/true, table.Render("Workers"));
  body += Pager(request, first + kWorkersPerPage < fleet.size());
  return Document(request, {"Workers", MenuEntry::kWorkers, body});
}

}  // namespace warpwatch
