// The list of regressions, one regression, and its triage.
#include "lib/report/regressions.h"
#include "lib/schedule/dates.h"
#include "server/store/investigations.h"
#include "server/store/regressions.h"
#include "server/store/series.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr int kOnAPage = 50;
constexpr int kMostKernels = 200;

Html StateBadge(v1::RegressionState state) {
  return Badge(StateWords(state), state == v1::REGRESSION_STATE_OPEN           ? "bad"
                                  : state == v1::REGRESSION_STATE_FIXED        ? "good"
                                  : state == v1::REGRESSION_STATE_ACKNOWLEDGED ? "warn"
                                                                               : "plain");
}

absl::StatusOr<v1::ListRegressionsRequest> Wanted(const PageRequest& request) {
  v1::ListRegressionsRequest wanted;
  wanted.set_suite(request.Field("suite"));
  wanted.set_kernel(request.Field("kernel"));
  wanted.set_gpu(request.Field("gpu"));
  wanted.set_toolkit(request.Field("toolkit"));
  wanted.set_driver(request.Field("driver"));
  wanted.set_limit(kOnAPage);
  wanted.set_offset(request.Count("page") * kOnAPage);
  for (const std::string& word :
       Split(request.Field("state") == "unfixed" ? "open,acknowledged" : request.Field("state"),
             ",")) {
    ASSIGN_OR_RETURN(const v1::RegressionState state, ParseState(word));
    wanted.add_states(state);
  }
  if (!request.Field("since").empty()) {
    ASSIGN_OR_RETURN(*wanted.mutable_since(), ParseWhen(request.Field("since"), DayPart::kStart));
  }
  return wanted;
}

Html TriageHtml(const PageRequest& request, const v1::Regression& regression) {
  Html events;
  for (const v1::RegressionEvent& event : regression.events()) {
    events += Markup(R"(<li>{} <b>{}</b> {}<p class="note">{}</p></li>)", TimeHtml(event.time()),
                     event.user().empty() ? "warpwatch" : event.user(), StateBadge(event.state()),
                     event.note());
  }
  const Html form =
      !request.May("TriageRegression")
          ? Markup(R"(<p class="quiet">Triage takes a submitter's token.</p>)")
          : Markup(
                R"(<form class="filters" method="post" action="/regressions/{}/triage"><input type="hidden" name="shown" value="{}">{}<label class="wide">Note<textarea name="note" rows="2" maxlength="5000"></textarea></label><button>Save</button></form>)",
                regression.regression(), StateWords(regression.state()),
                Choice("state", "State", {"open", "acknowledged", "ignored", "fixed"},
                       StateWords(regression.state())));
  return Markup(R"(<h2 id="triage">Triage</h2><ul class="events">{}</ul>{})", events, form);
}

}  // namespace

Html RegressionsTable(const google::protobuf::RepeatedPtrField<v1::Regression>& regressions) {
  HtmlTable table({"State", "Regression", "Suite", "First seen", ">Worst", ">Lost per run"});
  for (const v1::Regression& one : regressions) {
    table.Add({StateBadge(one.state()),
               Markup(R"(<a href="/regressions/{0}">{0}: {1}</a>{2})", one.regression(),
                      Headline(one), ListOf(Split(one.explanation(), "\n"))),
               one.suite(), Markup("<time>{}</time>", DateOf(one.first_seen())),
               one.kernels().empty() ? "" : SizeOf(one.kernels(0)),
               one.seconds_lost() > 0 ? FormatSeconds(one.seconds_lost()) : ""});
  }
  return table.Render("Regressions");
}

Page RegressionsPage(const PageRequest& request) {
  ASSIGN_OR_RETURN(const v1::ListRegressionsRequest wanted, Wanted(request));
  v1::ListRegressionsResponse page;
  Strings suites;
  RETURN_IF_ERROR(request.site.database.Transact([&](Transaction& transaction) {
    page = ListRegressions(transaction, wanted, "");
    suites = SuiteNames(transaction);
    return absl::OkStatus();
  }));
  suites.insert(suites.begin(), "");
  return Document(
      "Regressions", "/regressions",
      Markup("<h1>Regressions</h1>{}{}{}",
             Filters(Markup("{}{}{}{}{}{}{}",
                            Choice("state", "State",
                                   {"", "unfixed", "open", "acknowledged", "ignored", "fixed"},
                                   request.Field("state")),
                            Choice("suite", "Suite", suites, wanted.suite()),
                            TextField(request, "kernel", "Kernel", "part of a name"),
                            TextField(request, "gpu", "GPU", "any"),
                            TextField(request, "toolkit", "Toolkit", "any"),
                            TextField(request, "driver", "Driver", "any"),
                            TextField(request, "since", "Since", "2026-03-01, or 30d"))),
             page.regressions().empty() ? Empty("No regression fits. Sweeps find them:",
                                                "warpwatch sweep add PATH --base 12.4")
                                        : RegressionsTable(page.regressions()),
             Pager(request, page.more())));
}

Page RegressionPage(const PageRequest& request) {
  Database& database = request.site.database;
  ASSIGN_OR_RETURN(const v1::Regression regression,
                   database.With<v1::Regression>([&](Transaction& transaction) {
                     return LoadRegression(transaction, request.number, "");
                   }));
  Html body = Markup(
      R"(<h1>Regression {} {}</h1><p class="lead">{}</p><ul class="facts"><li>suite <b>{}</b></li><li>first seen <b>{}</b></li>{}</ul><p>{} {}</p>)",
      request.number, StateBadge(regression.state()), Headline(regression), regression.suite(),
      DateOf(regression.first_seen()),
      regression.seconds_lost() > 0
          ? Markup("<li>lost per run <b>{}</b></li>", FormatSeconds(regression.seconds_lost()))
          : Html(),
      ConfirmationOf(regression),
      regression.job() == 0
          ? Html()
          : Link(fmt::format("/jobs/{}", regression.job()), "Both sides and their samples"));
  HtmlTable kernels({"Kernel", ">Change", ">Before and after", "Benchmark", "Lane", "GPU", "Now"});
  for (int i = 0; i < std::min(regression.kernels_size(), kMostKernels); ++i) {
    const v1::Suspect& one = regression.kernels(i);
    kernels.Add({KernelLink(one.measure() == "broken" ? one.benchmark() : one.name(),
                            fmt::format("/series/{}", one.series())),
                 SizeOf(one), ValuesOf(one), one.benchmark(), one.lane(), one.gpu(),
                 Badge(one.recovered() ? "recovered" : "", "good")});
  }
  body += kernels.Render("Kernels");
  if (regression.kernels_size() > kMostKernels)
    body += Empty("These are the worst. This lists them all:",
                  fmt::format("warpwatch regressions {}", request.number));
  body += TriageHtml(request, regression);
  if (regression.investigation() != 0) {
    ASSIGN_OR_RETURN(const StoredInvestigation stored,
                     LoadInvestigation(database, regression.investigation(), false));
    body += Markup("<h2>Investigation</h2>{}", InvestigationHtml(request, stored.report));
  }
  return Document(fmt::format("Regression {}", request.number), "/regressions", body);
}

Page PostTriage(const PageRequest& request) {
  Database& database = request.site.database;
  ASSIGN_OR_RETURN(const v1::Regression before,
                   database.With<v1::Regression>([&](Transaction& transaction) {
                     return LoadRegression(transaction, request.number, "");
                   }));
  // Someone else may have changed the state since the form was shown.
  const bool untouched =
      request.Field("state").empty() || request.Field("state") == request.Field("shown");
  ASSIGN_OR_RETURN(const v1::RegressionState state,
                   untouched ? before.state() : ParseState(request.Field("state")));
  v1::TriageRegressionRequest event;
  event.set_regression(request.number);
  event.set_user(request.caller.name);
  event.set_note(request.Field("note"));
  std::erase(*event.mutable_note(), '\r');
  if (state != before.state()) event.set_state(state);
  if (state != before.state() || !event.note().empty())
    RETURN_IF_ERROR(Triage(database, event, ""));
  return Redirect(fmt::format("/regressions/{}#triage", request.number));
}

}  // namespace warpwatch
