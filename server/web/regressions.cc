// The pages that list regressions and show one regression, and the triage form.
#include "lib/report/regressions.h"
#include "lib/compare/measure.h"
#include "lib/compare/selection.h"
#include "lib/schedule/dates.h"
#include "server/history/past.h"
#include "server/store/investigations.h"
#include "server/store/regression_states.h"
#include "server/store/series.h"
#include "server/web/pages.h"

#include <fmt/ranges.h>

namespace warpwatch {
namespace {

constexpr int kRegressionsPerPage = 50;
constexpr int kKernelsPerPage = 100;

Html RegressionBadge(const v1::Regression& regression) {
  return Badge(StateWords(regression), StateColour(regression));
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
  for (const std::string& word : Split(states, ",")) RETURN_IF_ERROR(AddStateFilter(word, query));
  if (!request.Field("since").empty()) {
    ASSIGN_OR_RETURN(*query.mutable_since(),
                     ParseDateOrAge(request.Field("since"), DayPart::kStart));
  }
  return query;
}

// The state of a regression that the evidence has closed cannot be changed.
Html TriageForm(const v1::Regression& regression) {
  const std::string state = StateWords(regression.state());
  Html states;
  if (regression.closure() == v1::CLOSURE_UNSPECIFIED)
    states = DropDown("state", "State", {"open", "acknowledged", "ignored", "fixed"}, state);
  return Markup(
      R"(<form class="filters" method="post" action="/regressions/{}/triage">)"
      R"(<input type="hidden" name="shown" value="{}">{})"
      R"(<label class="wide">Note<textarea name="note" rows="2" maxlength="{}"></textarea></label>)"
      R"(<button>Save</button></form>)",
      regression.regression(), state, states, kMaxNoteCharacters);
}

Html TriageHtml(const PageRequest& request, const v1::Regression& regression) {
  Html events;
  for (const v1::RegressionEvent& event : regression.events()) {
    events += Markup(R"(<li>{} <b>{}</b> {}<p class="note">{}</p></li>)", TimeHtml(event.time()),
                     event.user().empty() ? "warpwatch" : event.user(),
                     Badge(StateWords(event.state()), Colour::kPlain), event.note());
  }
  const Html form = request.MayCall("TriageRegression")
                        ? TriageForm(regression)
                        : Markup(R"(<p class="quiet">Triage requires a submitter's token.</p>)");
  Html warning;
  if (const auto refused = ParseState(request.Field("refused")); refused.ok()) {
    warning = Markup(
        R"(<p class="warning" role="alert">This regression was not marked as {}, because its state )"
        "changed after the page was loaded. It is now {}. Any note was kept.</p>",
        StateWords(*refused), StateWords(regression));
  }
  return Markup(R"(<h2 id="triage">Triage</h2>{}<ul class="events">{}</ul>{})", warning, events,
                form);
}

Html KernelsHtml(const PageRequest& request, const v1::Regression& regression) {
  std::vector<const v1::Suspect*> kernels;
  for (const v1::Suspect& kernel : regression.kernels()) {
    if (NameHas(kernel.name() + " " + kernel.benchmark(), request.Field("name")))
      kernels.push_back(&kernel);
  }
  const KernelLabels labels(regression.kernels());
  HtmlTable table({"Kernel", ">Change", ">Before and after", "Benchmark", "Lane", "GPU", "Now"});
  const std::size_t first = request.IntegerField("page") * kKernelsPerPage;
  for (std::size_t i = first; i < std::min(first + kKernelsPerPage, kernels.size()); ++i) {
    const v1::Suspect& kernel = *kernels[i];
    const std::string name = kernel.name() == kTotalName ? SubjectOf(kernel) : kernel.name();
    table.Add({Markup("{}{}", KernelLink(name, fmt::format("/series/{}", kernel.series()), labels),
                      ListOf(Split(kernel.reason(), "\n"))),
               SizeOf(kernel), MeasureOf(kernel) == Measure::kBroken ? "" : ValuesOf(kernel),
               kernel.benchmark(), LaneWords(kernel.lane(), kernel.sweep(), regression.suite()),
               TargetWords(kernel.gpu(), kernel.arch()),
               Badge(EndingWords(kernel), kernel.recovered() ? Colour::kGreen : Colour::kPlain)});
  }
  Html form;
  if (regression.kernels_size() > kKernelsPerPage)
    form = FilterForm(TextField(request, "name", "Kernel", "part of a name"));
  return Markup("{}{}{}", form, table.Render("Kernels"),
                Pager(request, first + kKernelsPerPage < kernels.size()));
}

absl::StatusOr<Html> RegressionList(const PageRequest& request) {
  ASSIGN_OR_RETURN(const v1::ListRegressionsRequest query, RegressionQuery(request));
  v1::ListRegressionsResponse page;
  RETURN_IF_ERROR(request.site.database.Transact([&](Transaction& transaction) {
    page = ListRegressions(transaction, query, "");
    return query.suite().empty() ? absl::OkStatus() : CheckSuite(transaction, query.suite());
  }));
  Html list = RegressionsTable(page.regressions());
  if (page.regressions().empty()) {
    list = CommandHint("No regression matches. Sweeps find regressions. To add a sweep, run:",
                       "warpwatch sweep add PATH --base 12.4");
  }
  return list += Pager(request, page.more());
}

}  // namespace

Html RegressionsTable(const google::protobuf::RepeatedPtrField<v1::Regression>& regressions) {
  HtmlTable table(
      {"State", "Regression", "Suite", "Lane", "First seen", ">Worst", ">Lost per run"});
  for (const v1::Regression& regression : regressions) {
    Html headline = Markup(R"(<a href="/regressions/{0}">{0}: {1}</a>)", regression.regression(),
                           Headline(regression));
    headline += ListOf(Split(regression.explanation(), "\n"));
    const std::string worst = regression.kernels().empty() ? "" : SizeOf(regression.kernels(0));
    const std::string lost =
        regression.seconds_lost() > 0 ? FormatSeconds(regression.seconds_lost()) : "";
    Strings lanes;
    for (const v1::Suspect& kernel : regression.kernels()) {
      const std::string lane = LaneWords(kernel.lane(), kernel.sweep(), regression.suite());
      if (std::ranges::count(lanes, lane) == 0) lanes.push_back(lane);
    }
    constexpr std::size_t kMaxLanesLength = 80;
    table.Add({RegressionBadge(regression), headline, regression.suite(),
               Elide(fmt::to_string(fmt::join(lanes, ", ")), kMaxLanesLength),
               Markup("<time>{}</time>", FormatDate(regression.first_seen())), worst, lost});
  }
  return table.Render("Regressions");
}

Page RegressionsPage(const PageRequest& request) {
  ASSIGN_OR_RETURN(const Strings suites, request.site.database.With<Strings>(SuiteNames));
  Html fields = DropDown(
      "state", "State",
      {"", "unfixed", "open", "acknowledged", "ignored", "fixed", "recovered", "gone", "withdrawn"},
      request.Field("state"));
  fields += FilterDropDown(request, "suite", "Suite", suites);
  fields += TextField(request, "kernel", "Kernel", "part of a name");
  fields += TextField(request, "gpu", "GPU", "any");
  fields += TextField(request, "toolkit", "Toolkit", "any");
  fields += TextField(request, "driver", "Driver", "any");
  fields += TextField(request, "since", "Since", "2026-03-01, or 30d");
  return FilteredDocument(request,
                          {"Regressions", MenuEntry::kRegressions,
                           Markup("<h1>Regressions</h1>{}", FilterForm(fields))},
                          RegressionList(request));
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
      request.number, RegressionBadge(regression), Headline(regression), facts,
      ConfirmationOf(regression), job_link);
  body += KernelsHtml(request, regression);
  body += TriageHtml(request, regression);
  if (regression.investigation() != 0) {
    ASSIGN_OR_RETURN(const StoredInvestigation stored,
                     LoadInvestigation(database, regression.investigation(), /*with_case=*/false));
    body += Markup(R"(<h2><a href="/investigations/{0}">Investigation {0}</a></h2>{1})",
                   regression.investigation(), InvestigationHtml(request, stored.report));
  }
  return Document(request,
                  {fmt::format("Regression {}", request.number), MenuEntry::kRegressions, body});
}

Page PostTriage(const PageRequest& request) {
  v1::TriageRegressionRequest event;
  event.set_regression(request.number);
  event.set_user(request.caller.name);
  event.set_note(request.Field("note"));
  std::erase(*event.mutable_note(), '\r');
  // The state may have changed since the form was shown, so one that was not edited is not sent.
  if (!request.Field("state").empty() && request.Field("state") != request.Field("shown")) {
    ASSIGN_OR_RETURN(const v1::RegressionState state, ParseState(request.Field("state")));
    event.set_state(state);
    event.set_expected_state(
        ParseState(request.Field("shown")).value_or(v1::REGRESSION_STATE_UNSPECIFIED));
  }
  const std::string page = fmt::format("/regressions/{}", request.number);
  if (event.state() == v1::REGRESSION_STATE_UNSPECIFIED && event.note().empty())
    return Redirect(page + "#triage");
  ASSIGN_OR_RETURN(const auto done, Triage(request.site.database, event, ""));
  const std::string refused = done.warning().empty() ? "" : StateWords(event.state());
  return Redirect(UrlWith(page, {{"refused", refused}}) + "#triage");
}

}  // namespace warpwatch
