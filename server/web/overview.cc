// The front page: open regressions, last night's sweeps and the fleet's health.
#include "lib/report/regressions.h"
#include "lib/report/workers.h"
#include "server/store/regressions.h"
#include "server/store/series.h"
#include "server/store/sweeps.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr int kMaxOverviewRegressions = 15;
constexpr std::size_t kMaxFleetProblems = 8;

Html OverviewTile(const std::string& address, const std::string& figure, const std::string& words,
                  bool healthy) {
  return Markup(R"(<a class="tile {}" href="{}"><b>{}</b> {}</a>)", healthy ? "" : "attention",
                address, figure, words);
}

Html NightsTable(const std::vector<v1::Sweep>& sweeps, const Strings& suites) {
  if (sweeps.empty())
    return CommandHint("There are no sweeps yet. To add one, run:",
                       "warpwatch sweep add PATH --base 12.4");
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
    for (const std::string& pin : night.stale_pins()) gaps.push_back("Stale pin: " + pin);
    if (ended && found.empty()) found = "nothing new";
    const std::string& suite = sweep.request().suite().name();
    Html name = sweep.name();
    if (std::ranges::count(suites, suite) > 0)
      name = Link(UrlWith("/matrix", {{"suite", suite}}), name);
    name += ListOf(gaps);
    Html coverage;
    if (ended) {
      coverage = fmt::format("{} of {}", night.covered(), night.planned());
    } else if (sweep.has_latest_night()) {
      coverage = Badge("running", Colour::kPlain);
    }
    const Html started = sweep.has_latest_night() ? TimeHtml(night.start_time()) : "none yet";
    const Html next =
        sweep.paused() ? Badge("paused", Colour::kYellow) : TimeHtml(sweep.next_time());
    table.Add({name, started, coverage, found, jobs, next});
  }
  return table.Render("Sweeps");
}

Html FleetProblemsHtml(const std::vector<v1::Worker>& fleet) {
  if (fleet.empty()) return NoWorkersHint();
  Strings problems;
  for (const v1::Worker& worker : fleet) {
    const Strings worker_problems = worker.online() ? ProblemsOf(worker) : Strings{"offline"};
    for (const std::string& problem : worker_problems)
      problems.push_back(worker.name() + ": " + problem);
  }
  if (problems.empty()) return Markup("<p>Every worker is online, and none reports a problem.</p>");
  if (problems.size() > kMaxFleetProblems) {
    const std::size_t shown = kMaxFleetProblems - 1;
    const std::size_t omitted = problems.size() - shown;
    problems.resize(shown);
    problems.push_back(fmt::format("and {} more", omitted));
  }
  return ListOf(problems);
}

}  // namespace

Page OverviewPage(const PageRequest& request) {
  Database& database = request.site.database;
  v1::ListRegressionsRequest query;
  query.add_states(v1::REGRESSION_STATE_OPEN);
  query.add_states(v1::REGRESSION_STATE_ACKNOWLEDGED);
  query.set_by_time_lost(true);
  query.set_limit(kMaxOverviewRegressions);
  v1::ListRegressionsResponse worst;
  std::int64_t unfixed = 0;
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
    worst = ListRegressions(transaction, query, "");
    unfixed = CountUnfixed(transaction, "");
    return absl::OkStatus();
  }));
  ASSIGN_OR_RETURN(const auto sweeps, ListSweeps(database));
  ASSIGN_OR_RETURN(const auto fleet, ListWorkers(database));
  std::uint32_t covered = 0, planned = 0;
  bool fully_covered = true;
  for (const v1::Sweep& sweep : sweeps) {
    covered += sweep.latest_night().covered();
    planned += sweep.latest_night().planned();
    fully_covered &= sweep.latest_night().not_covered().empty();
  }
  int online = 0, gpus = 0;
  for (const v1::Worker& worker : fleet) {
    if (!worker.online()) continue;
    ++online;
    gpus += worker.inventory().gpus_size();
  }
  Html body =
      Markup(R"(<h1>Overview</h1><div class="tiles">{}{}{}</div>)",
             OverviewTile("/regressions?state=unfixed", std::to_string(unfixed),
                          unfixed == 1 ? "open regression" : "open regressions", unfixed == 0),
             OverviewTile("#nights", fmt::format("{} of {}", covered, planned),
                          fully_covered ? "benchmark runs covered last night"
                                        : "benchmark runs covered last night, with gaps",
                          fully_covered),
             OverviewTile("/workers", fmt::format("{} of {}", online, fleet.size()),
                          "workers online, with " + Count(gpus, "GPU"),
                          std::cmp_equal(online, fleet.size())));
  body += Markup("<h2>Open regressions, by time lost</h2>");
  if (unfixed == 0) {
    body += CommandHint(
        "No regression is open. Sweeps find regressions, and so does importing past results:",
        "warpwatch import FILE --suite NAME --date DATE");
  } else {
    body += RegressionsTable(worst.regressions());
  }
  if (worst.more())
    body += Markup(R"(<p><a href="/regressions?state=unfixed">Show all {}</a></p>)", unfixed);
  ASSIGN_OR_RETURN(const Strings suites, request.site.database.With<Strings>(SuiteNames));
  body += Markup(R"(<h2 id="nights">Last night</h2>{})", NightsTable(sweeps, suites));
  body += Markup("<h2>Fleet</h2>{}", FleetProblemsHtml(fleet));
  return Document({"Overview", MenuEntry::kOverview, body});
}

}  // namespace warpwatch
