// The pages that list regressions and show one regression, and the triage form.
#include "lib/report/regressions.h"
#include "lib/compare/measure.h"
#include "lib/schedule/dates.h"
#include "server/store/investigations.h"
#include "server/store/regressions.h"
#include "server/store/series.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr int kRegressionsPerPage = 50;
constexpr int kMaxRegressionKernels = 200;

Colour RegressionColour(v1::RegressionState state) {
  switch (state) {
    case v1::REGRESSION_STATE_OPEN:
      return Colour::kRed;
    case v1::REGRESSION_STATE_ACKNOWLEDGED:
      return Colour::kYellow;
    case v1::REGRESSION_STATE_FIXED:
      return Colour::kGreen;
    default:
      return Colour::kPlain;
  }
}

Html RegressionBadge(v1::RegressionState state) {
  return Badge(StateWords(state), RegressionColour(state));
}

absl::StatusOr<v1::ListRegressionsRequest> RegressionQuery(const PageRequest& request) {
  v1::ListRegressionsRequest query;
  query.set_suite(request.Field("suite"));
  query.set_kernel(request.Field("kernel"));
  query.set_gpu(request.Field("gpu"));
  query.set_toolkit(request.Field("toolkit"));
  query.set_driver(request.Field("driver"));
  query.set_limit(kRegressionsPerPage);
  query.set_offset(request.IntegerField("page") * kRegressionsPerPage);
  std::string states = request.Field("state");
  if (states == "unfixed") states = "open,acknowledged";
  for (const std::string& word : Split(states, ",")) {
    ASSIGN_OR_RETURN(const v1::RegressionState state, ParseState(word));
    query.add_states(state);
  }
  if (!request.Field("since").empty()) {
    ASSIGN_OR_RETURN(*query.mutable_since(),
                     ParseDateOrAge(request.Field("since"), DayPart::kStart));
  }
  return query;
}

Html TriageForm(const v1::Regression& regression) {
  const std::string state = StateWords(regression.state());
  return Markup(
      R"(<form class="filters" method="post" action="/regressions/{}/triage">)"
      R"(<input type="hidden" name="shown" value="{}">{})"
      R"(<label class="wide">Note<textarea name="note" rows="2" maxlength="5000"></textarea></label>)"
      R"(<button>Save</button></form>)",
      regression.regression(), state,
      DropDown("state", "State", {"open", "acknowledged", "ignored", "fixed"}, state));
}

Html TriageHtml(const PageRequest& request, const v1::Regression& regression) {
  Html events;
  for (const v1::RegressionEvent& event : regression.events()) {
    events += Markup(R"(<li>{} <b>{}</b> {}<p class="note">{}</p></li>)", TimeHtml(event.time()),
                     event.user().empty() ? "warpwatch" : event.user(),
                     RegressionBadge(event.state()), event.note());
  }
  const Html form = request.MayCall("TriageRegression")
                        ? TriageForm(regression)
                        : Markup(R"(<p class="quiet">Triage requires a submitter's token.</p>)");
  return Markup(R"(<h2 id="triage">Triage</h2><ul class="events">{}</ul>{})", events, form);
}

}  // namespace

Html RegressionsTable(const google::protobuf::RepeatedPtrField<v1::Regression>& regressions) {
  HtmlTable table({"State", "Regression", "Suite", "First seen", ">Worst", ">Lost per run"});
  for (const v1::Regression& regression : regressions) {
    Html headline = Markup(R"(<a href="/regressions/{0}">{0}: {1}</a>)", regression.regression(),
                           Headline(regression));
    headline += ListOf(Split(regression.explanation(), "\n"));
    const std::string worst = regression.kernels().empty() ? "" : SizeOf(regression.kernels(0));
    const std::string lost =
        regression.seconds_lost() > 0 ? FormatSeconds(regression.seconds_lost()) : "";
    table.Add({RegressionBadge(regression.state()), headline, regression.suite(),
               Markup("<time>{}</time>", FormatDate(regression.first_seen())), worst, lost});
  }
  return table.Render("Regressions");
}

Page RegressionsPage(const PageRequest& request) {
  ASSIGN_OR_RETURN(const v1::ListRegressionsRequest query, RegressionQuery(request));
  v1::ListRegressionsResponse page;
  Strings suites;
  RETURN_IF_ERROR(request.site.database.Transact([&](Transaction& transaction) {
    page = ListRegressions(transaction, query, "");
    suites = SuiteNames(transaction);
    return absl::OkStatus();
  }));
  suites.insert(suites.begin(), "");
  Html fields =
      DropDown("state", "State", {"", "unfixed", "open", "acknowledged", "ignored", "fixed"},
               request.Field("state"));
  fields += DropDown("suite", "Suite", suites, query.suite());
  fields += TextField(request, "kernel", "Kernel", "part of a name");
  fields += TextField(request, "gpu", "GPU", "any");
  fields += TextField(request, "toolkit", "Toolkit", "any");
  fields += TextField(request, "driver", "Driver", "any");
  fields += TextField(request, "since", "Since", "2026-03-01, or 30d");
  Html body = Markup("<h1>Regressions</h1>{}", FilterForm(fields));
  if (page.regressions().empty()) {
    body += CommandHint("No regression matches. Sweeps find regressions. To add a sweep, run:",
                        "warpwatch sweep add PATH --base 12.4");
  } else {
    body += RegressionsTable(page.regressions());
  }
  body += Pager(request, page.more());
  return Document({"Regressions", MenuEntry::kRegressions, body});
}

Page RegressionPage(const PageRequest& request) {
  Database& database = request.site.database;
  ASSIGN_OR_RETURN(const v1::Regression regression,
                   database.With<v1::Regression>([&](Transaction& transaction) {
                     return LoadRegression(transaction, request.number, "");
                   }));
  Html facts = Markup("<li>suite <b>{}</b></li><li>first seen <b>{}</b></li>", regression.suite(),
                      FormatDate(regression.first_seen()));
  if (regression.seconds_lost() > 0)
    facts += Markup("<li>lost per run <b>{}</b></li>", FormatSeconds(regression.seconds_lost()));
  Html job_link;
  if (regression.job() != 0)
    job_link =
        Link(fmt::format("/jobs/{}", regression.job()), "Show the comparison and its samples");
  Html body = Markup(
      R"(<h1>Regression {} {}</h1><p class="lead">{}</p><ul class="facts">{}</ul><p>{} {}</p>)",
      request.number, RegressionBadge(regression.state()), Headline(regression), facts,
      ConfirmationOf(regression), job_link);
  HtmlTable kernels({"Kernel", ">Change", ">Before and after", "Benchmark", "Lane", "GPU", "Now"});
  for (int i = 0; i < std::min(regression.kernels_size(), kMaxRegressionKernels); ++i) {
    const v1::Suspect& kernel = regression.kernels(i);
    const std::string& name =
        MeasureOf(kernel) == Measure::kBroken ? kernel.benchmark() : kernel.name();
    kernels.Add({KernelLink(name, fmt::format("/series/{}", kernel.series())), SizeOf(kernel),
                 ValuesOf(kernel), kernel.benchmark(), kernel.lane(), kernel.gpu(),
                 kernel.recovered() ? Badge("recovered", Colour::kGreen) : Html()});
  }
  body += kernels.Render("Kernels");
  if (regression.kernels_size() > kMaxRegressionKernels)
    body += CommandHint("Only the worst kernels are shown. To list all of them, run:",
                        fmt::format("warpwatch regressions {}", request.number));
  body += TriageHtml(request, regression);
  if (regression.investigation() != 0) {
    ASSIGN_OR_RETURN(const StoredInvestigation stored,
                     LoadInvestigation(database, regression.investigation(), /*with_case=*/false));
    body += Markup("<h2>Investigation</h2>{}", InvestigationHtml(request, stored.report));
  }
  return Document({fmt::format("Regression {}", request.number), MenuEntry::kRegressions, body});
}

Page PostTriage(const PageRequest& request) {
  Database& database = request.site.database;
  ASSIGN_OR_RETURN(const v1::Regression before,
                   database.With<v1::Regression>([&](Transaction& transaction) {
                     return LoadRegression(transaction, request.number, "");
                   }));
  // Someone else may have changed the state since the form was shown, so a state that this user did
  // not edit must not overwrite the stored one.
  const bool state_unedited =
      request.Field("state").empty() || request.Field("state") == request.Field("shown");
  ASSIGN_OR_RETURN(const v1::RegressionState state,
                   state_unedited ? before.state() : ParseState(request.Field("state")));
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
