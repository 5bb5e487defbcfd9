#include "lib/report/regressions.h"
#include "lib/report/workers.h"
#include "server/store/regressions.h"
#include "server/store/series.h"
#include "server/store/sweeps.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr int kMostRegressions = 15;
constexpr std::size_t kMostTroubles = 8;

Html Tile(const std::string& address, const std::string& figure, const std::string& words,
          bool well) {
  return Markup(R"(<a class="tile {}" href="{}"><b>{}</b> {}</a>)", well ? "" : "attention",
                address, figure, words);
}

Html NightsTable(const std::vector<v1::Sweep>& sweeps, const Strings& suites) {
  HtmlTable table({"Sweep", "Last night", ">Covered", "Found", "Jobs", "Next"});
  for (const v1::Sweep& sweep : sweeps) {
    const v1::Night& night = sweep.latest_night();
    const bool ended = night.state() == v1::NIGHT_STATE_ENDED;
    Html found, jobs;
    for (const std::int64_t number : night.new_regressions())
      found += Markup(R"(<a href="/regressions/{0}">regression {0}</a> )", number);
    for (const std::int64_t number : night.fixed_regressions())
      found += Markup(R"(<a href="/regressions/{0}">{0} fixed</a> )", number);
    for (const std::int64_t job : night.jobs()) jobs += Markup("{} ", JobLink(job));
    Strings gaps;
    for (const std::string& gap : night.not_covered()) gaps.push_back("Not covered: " + gap);
    table.Add({Markup("{}{}",
                      std::ranges::count(suites, sweep.request().suite().name()) == 0
                          ? Html(sweep.name())
                          : Link(UrlWith("/matrix", {{"suite", sweep.request().suite().name()}}),
                                 sweep.name()),
                      ListOf(gaps)),
               sweep.has_latest_night() ? TimeHtml(night.start_time()) : "none yet",
               ended ? Html(fmt::format("{} of {}", night.covered(), night.planned()))
                     : Badge(sweep.has_latest_night() ? "running" : "", "plain"),
               found.empty() && ended ? "nothing new" : found, jobs,
               sweep.paused() ? Badge("paused", "warn") : TimeHtml(sweep.next_time())});
  }
  return sweeps.empty()
             ? Empty("No sweep runs yet. This adds one:", "warpwatch sweep add PATH --base 12.4")
             : table.Render("Sweeps");
}

}  // namespace

Page OverviewPage(const PageRequest& request) {
  Database& database = request.site.database;
  v1::ListRegressionsRequest wanted;
  wanted.add_states(v1::REGRESSION_STATE_OPEN);
  wanted.add_states(v1::REGRESSION_STATE_ACKNOWLEDGED);
  wanted.set_by_time_lost(true);
  wanted.set_limit(kMostRegressions);
  v1::ListRegressionsResponse worst;
  std::int64_t unfixed = 0;
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
    worst = ListRegressions(transaction, wanted, "");
    unfixed = CountUnfixed(transaction, "");
    return absl::OkStatus();
  }));
  ASSIGN_OR_RETURN(const auto sweeps, ListSweeps(database));
  ASSIGN_OR_RETURN(const auto fleet, ListWorkers(database));
  std::uint32_t covered = 0, planned = 0;
  bool whole = true;
  for (const v1::Sweep& sweep : sweeps) {
    covered += sweep.latest_night().covered();
    planned += sweep.latest_night().planned();
    whole &= sweep.latest_night().not_covered().empty();
  }
  Strings troubles;
  int online = 0, gpus = 0;
  for (const v1::Worker& worker : fleet) {
    online += worker.online() ? 1 : 0;
    gpus += worker.online() ? worker.inventory().gpus_size() : 0;
    for (const std::string& trouble : worker.online() ? TroublesOf(worker) : Strings{"offline"})
      troubles.push_back(worker.name() + ": " + trouble);
  }
  if (troubles.size() > kMostTroubles) {
    troubles[kMostTroubles - 1] = fmt::format("and {} more", troubles.size() - kMostTroubles + 1);
    troubles.resize(kMostTroubles);
  }
  Html body = Markup(
      R"(<h1>Overview</h1><div class="tiles">{}{}{}</div>)",
      Tile("/regressions?state=unfixed", std::to_string(unfixed),
           unfixed == 1 ? "open regression" : "open regressions", unfixed == 0),
      Tile("#nights", fmt::format("{} of {}", covered, planned),
           whole ? "benchmark runs covered last night"
                 : "benchmark runs covered last night, with gaps",
           whole),
      Tile("/workers", fmt::format("{} of {}", online, fleet.size()),
           "workers online, with " + Count(gpus, "GPU"), std::cmp_equal(online, fleet.size())));
  body += Markup(
      "<h2>Open regressions, by time lost</h2>{}{}",
      unfixed == 0 ? Empty("None is open. Sweeps find them, and so does importing past results:",
                           "warpwatch import FILE --suite NAME --date DATE")
                   : RegressionsTable(worst.regressions()),
      worst.more() ? Markup(R"(<p><a href="/regressions?state=unfixed">All {}</a></p>)", unfixed)
                   : Html());
  ASSIGN_OR_RETURN(const Strings suites, request.site.database.With<Strings>(SuiteNames));
  body += Markup(
      R"(<h2 id="nights">Last night</h2>{}<h2>Fleet</h2>{})", NightsTable(sweeps, suites),
      fleet.empty()      ? Empty("No worker has joined. On a machine with a GPU:",
                                 "warpwatch-worker --server ADDRESS")
      : troubles.empty() ? Markup("<p>Every worker is online, and none reports a problem.</p>")
                         : ListOf(troubles));
  return Document("Overview", "/", body);
}

}  // namespace warpwatch
