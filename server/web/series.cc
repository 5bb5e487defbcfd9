// The pages that list the history's series and show one series over time.
#include "lib/codegen/kernel_name.h"
#include "lib/report/cells.h"
#include "lib/report/history.h"
#include "lib/report/regressions.h"
#include "lib/schedule/dates.h"
#include "server/history/past.h"
#include "server/store/regressions.h"
#include "server/web/pages.h"

#include <fmt/ranges.h>

namespace warpwatch {
namespace {

constexpr int kSeriesPerPage = 50;
constexpr int kMaxLaneTabs = 24;
constexpr int kMaxUnfoldedResults = 10;
// A longer name is shortened in the heading, so the page repeats it in full.
constexpr std::size_t kMaxHeadingLength = 90;

// Tabs that link to the same kernel's series in other lanes and on other GPUs.
Html LaneTabs(const PageRequest& request, const std::vector<v1::TimeSeries>& siblings,
              const v1::TimeSeries& shown) {
  if (siblings.size() < 2) return {};
  const auto target_of = [](const v1::TimeSeries& series) {
    return TargetWords(series.track().gpu(), series.track().arch());
  };
  const bool one_target =
      std::ranges::count(siblings, target_of(shown), target_of) == std::ssize(siblings);
  Html links;
  for (const v1::TimeSeries& sibling : siblings) {
    const v1::Track& track = sibling.track();
    std::string label = LaneWords(track.lane(), track.sweep(), track.suite());
    if (!one_target) label += " on " + target_of(sibling);
    const Html current =
        sibling.series() == request.number ? Markup(R"( aria-current="page")") : Html();
    const std::string url =
        UrlWith(fmt::format("/series/{}", sibling.series()), {{"since", request.Field("since")}});
    links += Markup(R"(<a href="{}"{}>{}</a>)", url, current, label);
  }
  if (siblings.size() == kMaxLaneTabs)
    links += Link(UrlWith("/kernels", {{"suite", shown.track().suite()}, {"kernel", shown.name()}}),
                  "All…");
  return Markup(R"(<nav class="tabs" aria-label="Lanes">{}</nav>)", links);
}

const char* ValueHeading(const v1::TimeSeries& series) {
  if (KindOfMethod(series.method()) == SeriesKind::kKernel) return "Time per launch";
  if (series.unit() == "s") return "Time";
  return series.higher_is_better() ? "Value (higher is better)" : "Value";
}

Html PointsTable(const v1::TimeSeries& series) {
  HtmlTable table({"Time", ">Value", ">Registers", ">Stack (B)", ">Spills (B)", "Toolkit", "Driver",
                   "Environment", "Changed", "Job"});
  for (auto point = series.points().rbegin(); point != series.points().rend(); ++point) {
    const v1::Figures& figures = point->figures();
    const auto count_cell = [](bool is_set, std::uint32_t count) {
      return is_set ? std::to_string(count) : "";
    };
    Strings changes;
    for (const v1::Difference& change : point->changed())
      changes.push_back(fmt::format("{} {} → {}", change.what(), change.from(), change.to()));
    if (!WhyBroken(*point).empty()) changes.push_back("broken: " + WhyBroken(*point));
    table.Add({TimeHtml(point->entry().time()),
               figures.has_value() ? FormatValue(figures.value(), series.unit()) : "",
               count_cell(figures.has_registers(), figures.registers()),
               count_cell(figures.has_stack_bytes(), figures.stack_bytes()),
               count_cell(figures.has_spill_store_bytes(), figures.spill_store_bytes()),
               point->entry().toolkit(), point->entry().driver(), point->entry().environment(),
               ListOf(changes), JobLink(point->entry().job())});
  }
  return table.Render("Results");
}

Html MemberHtml(const FiledSuspect& member) {
  Html badge = Badge("ongoing", Colour::kRed);
  if (member.ending) {
    badge =
        Badge(EndingWords(member.suspect), member.ending->gone ? Colour::kPlain : Colour::kGreen);
  } else if (!member.lasts) {
    badge = Badge("marked as fixed, unproven", Colour::kYellow);
  }
  return Markup(R"(<p>{0} <a href="/regressions/{1}">Regression {1}</a>: {2} ({3}), since {4}</p>)",
                badge, member.regression, SizeOf(member.suspect), ValuesOf(member.suspect),
                FormatDate(ToTimestamp(member.since)));
}

// For Chart.
std::string SpansOf(const std::vector<FiledSuspect>& members) {
  Strings spans;
  for (const FiledSuspect& member : members) {
    const absl::Time until = member.ending ? member.ending->time : absl::InfiniteFuture();
    spans.push_back(fmt::format(R"({{"regression":{},"from":{},"to":{}}})", member.regression,
                                absl::ToUnixMillis(member.since), absl::ToUnixMillis(until)));
  }
  return fmt::format("[{}]", fmt::join(spans, ","));
}

bool AnyPoint(const v1::TimeSeries& series, bool (v1::Figures::*is_set)() const) {
  return std::ranges::any_of(series.points(),
                             [&](const v1::Point& point) { return (point.figures().*is_set)(); });
}

absl::StatusOr<Html> ResultsHtml(const PageRequest& request,
                                 const std::vector<FiledSuspect>& members) {
  v1::GetHistoryRequest query;
  query.set_series(request.number);
  if (!request.Field("since").empty()) {
    ASSIGN_OR_RETURN(*query.mutable_since(),
                     ParseDateOrAge(request.Field("since"), DayPart::kStart));
  }
  ASSIGN_OR_RETURN(const v1::GetHistoryResponse history, GetHistory(request.site.database, query));
  if (history.series().empty())
    return Error(absl::StatusCode::kNotFound, "the series has no results{}",
                 query.has_since() ? " since that date" : "");
  const v1::TimeSeries& series = history.series(0);
  Html body;
  if (const std::string& why = WhyBroken(*series.points().rbegin()); !why.empty())
    body += Markup(R"(<p class="warning">The newest result is broken: {}</p>)", why);
  for (const FiledSuspect& member : members) body += MemberHtml(member);
  if (AnyPoint(series, &v1::Figures::has_value)) {
    body += Markup("<h2>{}</h2>", ValueHeading(series));
    body += Chart("value", series, "The value over time; the table below lists the numbers",
                  SpansOf(members));
    body += Markup(
        R"(<p class="quiet">The band is the steady level ± twice the noise, which is {:.1f}%. )"
        "Dashed lines mark toolkit or driver changes, ticks mark source changes, and regressions "
        "are shaded.{}</p>",
        100 * series.noise(),
        series.track().sweep().empty() ? "" : " With a mouse, click a point to open its job.");
  }
  if (AnyPoint(series, &v1::Figures::has_registers)) {
    body += Markup("<h2>Resources</h2>");
    body += Chart("resources", series,
                  "Registers and local memory over time; the table below lists the numbers",
                  SpansOf(members));
  }
  return body += Markup("<details{}><summary>All {}</summary>{}</details>",
                        series.points_size() <= kMaxUnfoldedResults ? " open" : "",
                        Count(series.points_size(), "result"), PointsTable(series));
}

absl::StatusOr<Html> SeriesList(const PageRequest& request) {
  v1::GetHistoryRequest query;
  query.set_suite(request.Field("suite"));
  query.set_kernel(request.Field("kernel"));
  query.set_gpu(request.Field("gpu"));
  query.set_lane(request.Field("lane"));
  query.set_cursor(request.IntegerField("after"));
  const std::int64_t offset = request.IntegerField("page") * kSeriesPerPage;
  std::vector<v1::TimeSeries> found;
  RETURN_IF_ERROR(request.site.database.Transact([&](Transaction& transaction) {
    found =
        NewestOfSeries(transaction, SearchSeries(transaction, query, offset, kSeriesPerPage + 1));
    return CheckSuite(transaction, query.suite());
  }));
  const KernelLabels labels(found);
  const bool more = found.size() > kSeriesPerPage;
  if (more) found.pop_back();
  HtmlTable table({"Kernel", "Suite", "Benchmark", "GPU", "Lane", ">Newest", ">Registers"});
  for (const v1::TimeSeries& series : found) {
    const v1::Track& track = series.track();
    const v1::Figures& newest = series.points(0).figures();
    Html value = newest.has_value() ? FormatValue(newest.value(), series.unit()) : "";
    if (!newest.broken().empty()) value = Badge("broken", Colour::kRed);
    table.Add({KernelLink(series.name(), fmt::format("/series/{}", series.series()), labels),
               track.suite(), track.benchmark(), TargetWords(track.gpu(), track.arch()),
               LaneWords(track.lane(), track.sweep(), track.suite()), value,
               newest.has_registers() ? std::to_string(newest.registers()) : ""});
  }
  Html list = found.empty() ? Markup("<p>No series matches.</p>") : table.Render("Series");
  return list += Pager(request, more);
}

}  // namespace

Page KernelsPage(const PageRequest& request) {
  ASSIGN_OR_RETURN(const Strings suites, request.site.database.With<Strings>(SuiteNames));
  Html body = Markup("<h1>Kernels</h1>");
  if (suites.empty()) {
    body +=
        CommandHint("There is no history yet. Sweeps and imports create it. To add a sweep, run:",
                    "warpwatch sweep add PATH --base 12.4");
    return Document(request, {"Kernels", MenuEntry::kKernels, body});
  }
  body += FilterForm(Markup("{}{}{}{}", FilterDropDown(request, "suite", "Suite", suites),
                            TextField(request, "kernel", "Kernel or benchmark", "part of a name"),
                            TextField(request, "gpu", "GPU", "any"),
                            TextField(request, "lane", "Lane or sweep", "any")));
  return FilteredDocument(request, {"Kernels", MenuEntry::kKernels, body}, SeriesList(request));
}

Page SeriesPage(const PageRequest& request) {
  std::vector<v1::TimeSeries> own, siblings;
  std::vector<FiledSuspect> members;
  RETURN_IF_ERROR(request.site.database.Transact([&](Transaction& transaction) {
    if (request.number <= INT32_MAX) own = NewestOfSeries(transaction, {request.number});
    siblings =
        NewestOfSeries(transaction, SeriesOfSameKernel(transaction, request.number, kMaxLaneTabs));
    members = SuspectsOfSeries(transaction, request.number);
    return absl::OkStatus();
  }));
  if (own.empty())
    return Error(absl::StatusCode::kNotFound, "there is no series {}", request.number);
  const v1::TimeSeries& series = own[0];
  const std::string name = ShortName(series.name());
  Html body = Markup(R"(<h1>{}</h1><p class="lead">{}: {}</p>)", KernelLink(series.name(), ""),
                     series.track().suite(), PlaceOf(series.track()));
  if (name != series.name() || name.size() >= kMaxHeadingLength)
    body += Markup(R"(<p class="quiet"><code>{}</code></p>)", series.name());
  body += LaneTabs(request, siblings, series);
  body += FilterForm(TextField(request, "since", "Since", "2026-03-01, or 30d"));
  return FilteredDocument(request,
                          {.title = Elide(name, kMaxTitleLength),
                           .menu_entry = MenuEntry::kKernels,
                           .body = body,
                           .has_charts = true},
                          ResultsHtml(request, members));
}

}  // namespace warpwatch
