// The front page: open regressions, last night's sweeps and the fleet's health.
#include "lib/report/regressions.h"
#include "lib/report/workers.h"
#include "lib/schedule/dates.h"
#include "server/history/safety.h"
#include "server/store/regressions.h"
#include "server/store/series.h"
#include "server/store/sweeps.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr int kMaxOverviewRegressions = 15;
constexpr std::size_t kMaxFleetProblems = 8;

Html OverviewTile(const std::string& address, const std::string& figure, const std::string& words,
                  Colour colour) {
  return Tile(colour, address, Markup("<b>{}</b> {}", figure, words));
}

struct Coverage {
  std::uint32_t covered = 0;
  std::uint32_t planned = 0;
  // Why the figures are not the whole truth about today. It is empty if they are.
  std::set<std::string> caveats;
  absl::Duration age;
};

Coverage CoverageOf(const std::vector<v1::Sweep>& sweeps, absl::Time now) {
  Coverage coverage;
  if (sweeps.empty()) coverage.caveats.emplace("there is no sweep");
  for (const v1::Sweep& sweep : sweeps) {
    const v1::Night& night = sweep.latest_night();
    if (sweep.paused()) coverage.caveats.emplace("a sweep is paused");
    if (!sweep.has_latest_night()) {
      coverage.caveats.emplace("a sweep has not run yet");
      continue;
    }
    coverage.covered += night.covered();
    coverage.planned += night.planned();
    coverage.age = std::max(coverage.age, now - ToTime(night.start_time()));
    if (night.state() != v1::NIGHT_STATE_ENDED) coverage.caveats.emplace("a night is running");
    if (!night.not_covered().empty() || !night.error().empty())
      coverage.caveats.emplace("there are gaps");
  }
  return coverage;
}

Html CoverageTile(const Coverage& coverage, bool is_trusted) {
  constexpr absl::Duration kMaxAgeOfLastNight = absl::Hours(36);
  std::string words = "benchmark runs covered last night";
  if (coverage.age > kMaxAgeOfLastNight) {
    words = fmt::format("benchmark runs covered, up to {} ago",
                        Count((coverage.age + absl::Hours(12)) / absl::Hours(24), "day"));
  }
  for (const std::string& caveat : coverage.caveats) words += "; " + caveat;
  return OverviewTile("#nights", fmt::format("{} of {}", coverage.covered, coverage.planned), words,
                      is_trusted ? Colour::kGreen : Colour::kYellow);
}

Html FleetTile(const std::vector<v1::Worker>& fleet) {
  std::size_t online = 0, gpus = 0, problems = 0;
  for (const v1::Worker& worker : fleet) {
    if (!worker.online()) continue;
    ++online;
    gpus += worker.inventory().gpus_size();
    problems += ProblemsOf(worker).size();
  }
  std::string words = "workers online, with " + Count(gpus, "GPU");
  if (problems > 0) words += " and " + Count(problems, "problem");
  Colour colour = problems > 0 || fleet.empty() ? Colour::kYellow : Colour::kGreen;
  if (online < fleet.size()) colour = Colour::kRed;
  return OverviewTile("/workers", fmt::format("{} of {}", online, fleet.size()), words, colour);
}

Html OverviewTiles(std::int64_t unfixed, const std::vector<v1::Sweep>& sweeps,
                   const std::vector<v1::Worker>& fleet, absl::Time now) {
  const Coverage coverage = CoverageOf(sweeps, now);
  const bool is_trusted = coverage.caveats.empty() && coverage.age <= kMaxRecentAge;
  // That none is open is good news only if they were looked for.
  Colour colour = is_trusted ? Colour::kGreen : Colour::kPlain;
  if (unfixed > 0) colour = Colour::kRed;
  return Markup(R"(<div class="tiles">{}{}{}</div>)",
                OverviewTile("/regressions?state=unfixed", std::to_string(unfixed),
                             unfixed == 1 ? "open regression" : "open regressions", colour),
                CoverageTile(coverage, is_trusted), FleetTile(fleet));
}

Html FoundHtml(const v1::Night& night) {
  Html found;
  const auto add = [&](const auto& numbers, const char* news) {
    for (const std::int64_t number : numbers)
      found += Markup(R"(<a href="/regressions/{0}">regression {0}{1}</a> )", number, news);
  };
  add(night.new_regressions(), "");
  add(night.reopened_regressions(), " reopened");
  add(night.fixed_regressions(), " fixed");
  add(night.gone_regressions(), " gone");
  if (!night.error().empty()) return found += Badge("set aside", Colour::kRed);
  return found.empty() && night.state() == v1::NIGHT_STATE_ENDED ? "nothing new" : found;
}

Html NightsTable(const std::vector<v1::Sweep>& sweeps, const Strings& suites) {
  if (sweeps.empty())
    return CommandHint("There are no sweeps yet. To add one, run:",
                       "warpwatch sweep add PATH --base 12.4");
  HtmlTable table({"Sweep", "Last night", ">Covered", "Found", "Jobs", "Next"});
  for (const v1::Sweep& sweep : sweeps) {
    const v1::Night& night = sweep.latest_night();
    const bool ended = night.state() == v1::NIGHT_STATE_ENDED;
    Html jobs;
    for (const std::int64_t job : night.jobs()) jobs += Markup("{} ", JobLink(job));
    Strings gaps;
    for (const std::string& gap : night.not_covered()) gaps.push_back("Not covered: " + gap);
    for (const std::string& pin : night.stale_pins()) gaps.push_back("Stale pin: " + pin);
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
    table.Add({name, started, coverage, FoundHtml(night), jobs, next});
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
  ASSIGN_OR_RETURN(const absl::Time now, database.Now());
  Html body = Markup("<h1>Overview</h1>{}", OverviewTiles(unfixed, sweeps, fleet, now));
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
  return Document(request, {"Overview", MenuEntry::kOverview, body});
}

}  // namespace warpwatch
