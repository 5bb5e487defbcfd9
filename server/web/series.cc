// The pages that list the history's series and show one series over time.
#include "lib/codegen/kernel_name.h"
#include "lib/report/cells.h"
#include "lib/report/history.h"
#include "lib/report/regressions.h"
#include "lib/schedule/dates.h"
#include "server/history/past.h"
#include "server/store/regressions.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr int kSeriesPerPage = 50;
constexpr int kMaxLaneTabs = 12;
constexpr int kMaxUnfoldedResults = 10;
// A longer name is shortened in the heading, so the page repeats it in full.
constexpr std::size_t kMaxHeadingLength = 90;

// Tabs that link to the same kernel's series in other lanes and on other GPUs.
Html LaneTabs(const std::vector<v1::TimeSeries>& siblings, const v1::TimeSeries& shown) {
  if (siblings.size() < 2) return {};
  Html links;
  for (const v1::TimeSeries& sibling : siblings) {
    std::string label = sibling.track().lane();
    if (sibling.track().gpu() != shown.track().gpu()) label += " on " + sibling.track().gpu();
    const Html current =
        sibling.series() == shown.series() ? Markup(R"( aria-current="page")") : Html();
    links += Markup(R"(<a href="/series/{}"{}>{}</a>)", sibling.series(), current, label);
  }
  return Markup(R"(<nav class="tabs" aria-label="Lanes">{}</nav>)", links);
}

const char* ValueHeading(const v1::TimeSeries& series) {
  if (KindOfMethod(series.method()) == SeriesKind::kKernel) return "Time per launch";
  if (series.unit() == "s") return "Time";
  return series.higher_is_better() ? "Value (higher is better)" : "Value";
}

Html PointsTable(const v1::TimeSeries& series) {
  HtmlTable table(
      {"Time", ">Value", ">Registers", ">Stack (B)", ">Spills (B)", "Toolkit", "Changed", "Job"});
  for (auto point = series.points().rbegin(); point != series.points().rend(); ++point) {
    const v1::Figures& figures = point->figures();
    const auto count_cell = [](bool is_set, std::uint32_t count) {
      return is_set ? std::to_string(count) : "";
    };
    Strings changes;
    for (const v1::Difference& change : point->changed())
      changes.push_back(fmt::format("{} {} → {}", change.what(), change.from(), change.to()));
    if (!point->entry().broken().empty()) changes.push_back("broken: " + point->entry().broken());
    table.Add({TimeHtml(point->entry().time()),
               figures.has_value() ? FormatValue(figures.value(), series.unit()) : "",
               count_cell(figures.has_registers(), figures.registers()),
               count_cell(figures.has_stack_bytes(), figures.stack_bytes()),
               count_cell(figures.has_spill_store_bytes(), figures.spill_store_bytes()),
               point->entry().toolkit(), ListOf(changes), JobLink(point->entry().job())});
  }
  return table.Render("Results");
}

}  // namespace

Page KernelsPage(const PageRequest& request) {
  Strings suites;
  v1::GetHistoryRequest query;
  query.set_kernel(request.Field("kernel"));
  query.set_gpu(request.Field("gpu"));
  query.set_lane(request.Field("lane"));
  query.set_cursor(request.IntegerField("after"));
  std::vector<v1::TimeSeries> found;
  RETURN_IF_ERROR(request.site.database.Transact([&](Transaction& transaction) {
    suites = SuiteNames(transaction);
    const bool suite_exists = std::ranges::count(suites, request.Field("suite")) > 0;
    query.set_suite(suite_exists || suites.empty() ? request.Field("suite") : suites[0]);
    std::vector<std::int64_t> numbers;
    for (const auto& entry : FindSeries(transaction, query, kSeriesPerPage + 1))
      numbers.push_back(entry.first);
    found = NewestOfSeries(transaction, numbers);
    return absl::OkStatus();
  }));
  Html body = Markup("<h1>Kernels</h1>");
  if (suites.empty()) {
    body +=
        CommandHint("There is no history yet. Sweeps and imports create it. To add a sweep, run:",
                    "warpwatch sweep add PATH --base 12.4");
    return Document({"Kernels", MenuEntry::kKernels, body});
  }
  body += FilterForm(Markup("{}{}{}{}", DropDown("suite", "Suite", suites, query.suite()),
                            TextField(request, "kernel", "Kernel", "part of a name"),
                            TextField(request, "gpu", "GPU", "any"),
                            TextField(request, "lane", "Lane", "any")));
  const bool more = found.size() > kSeriesPerPage;
  if (more) found.pop_back();
  HtmlTable table({"Kernel", "Benchmark", "GPU", "Lane", ">Newest", ">Registers"});
  for (const v1::TimeSeries& series : found) {
    const v1::Figures& newest = series.points(0).figures();
    table.Add({KernelLink(series.name(), fmt::format("/series/{}", series.series())),
               series.track().benchmark(), series.track().gpu(), series.track().lane(),
               newest.has_value() ? FormatValue(newest.value(), series.unit()) : "",
               newest.has_registers() ? std::to_string(newest.registers()) : ""});
  }
  body += found.empty() ? Markup("<p>No series matches.</p>") : table.Render("Series");
  if (more)
    body += Markup(
        R"(<nav class="pager" aria-label="Pages">{}</nav>)",
        Link(request.UrlWithField("after", std::to_string(found.back().series())), "Next →"));
  return Document({"Kernels", MenuEntry::kKernels, body});
}

Page SeriesPage(const PageRequest& request) {
  v1::GetHistoryRequest query;
  query.set_series(request.number);
  if (!request.Field("since").empty()) {
    ASSIGN_OR_RETURN(*query.mutable_since(),
                     ParseDateOrAge(request.Field("since"), DayPart::kStart));
  }
  ASSIGN_OR_RETURN(const v1::GetHistoryResponse history, GetHistory(request.site.database, query));
  if (history.series().empty())
    return Error(absl::StatusCode::kNotFound, "series {} has no results{}", request.number,
                 query.has_since() ? " since that date" : "");
  const v1::TimeSeries& series = history.series(0);
  std::vector<v1::TimeSeries> siblings;
  std::vector<FiledSuspect> members;
  RETURN_IF_ERROR(request.site.database.Transact([&](Transaction& transaction) {
    siblings =
        NewestOfSeries(transaction, SeriesOfSameKernel(transaction, request.number, kMaxLaneTabs));
    members = SuspectsOfSeries(transaction, request.number);
    return absl::OkStatus();
  }));
  const auto any_point = [&](bool (v1::Figures::*is_set)() const) {
    return std::ranges::any_of(series.points(),
                               [&](const v1::Point& point) { return (point.figures().*is_set)(); });
  };
  const std::string name = ShortName(series.name());
  Html body = Markup(R"(<h1>{}</h1><p class="lead">{}: {}</p>)", KernelLink(series.name(), ""),
                     series.track().suite(), PlaceOf(series.track()));
  if (name != series.name() || name.size() >= kMaxHeadingLength)
    body += Markup(R"(<p class="quiet"><code>{}</code></p>)", series.name());
  body += LaneTabs(siblings, series);
  body += FilterForm(TextField(request, "since", "Since", "2026-03-01, or 30d"));
  for (const FiledSuspect& member : members) {
    const Html badge =
        member.lasts ? Badge("ongoing", Colour::kRed) : Badge("ended", Colour::kGreen);
    body += Markup(R"(<p>{} <a href="/regressions/{}">Regression {}</a>: {} ({}), since {}</p>)",
                   badge, member.regression, member.regression, SizeOf(member.suspect),
                   ValuesOf(member.suspect), FormatDate(ToTimestamp(member.since)));
  }
  const bool has_values = any_point(&v1::Figures::has_value);
  const bool has_resources = any_point(&v1::Figures::has_registers);
  if (has_values) {
    body += Markup("<h2>{}</h2>", ValueHeading(series));
    body += Chart("value", series, "The value over time; the table below lists the numbers");
    body += Markup(
        R"(<p class="quiet">The band is the steady level ± twice the noise, which is {:.1f}%. )"
        "Dashed lines mark toolkit or driver changes, and ticks mark source changes. "
        "Click a point to open its job.</p>",
        100 * series.noise());
  }
  if (has_resources) {
    body += Markup("<h2>Resources</h2>");
    body += Chart("resources", series,
                  "Registers and local memory over time; the table below lists the numbers");
  }
  body += Markup("<details{}><summary>All {}</summary>{}</details>",
                 series.points_size() <= kMaxUnfoldedResults ? " open" : "",
                 Count(series.points_size(), "result"), PointsTable(series));
  return Document({.title = Elide(name, kMaxTitleLength),
                   .menu_entry = MenuEntry::kKernels,
                   .body = body,
                   .has_charts = has_values || has_resources});
}

}  // namespace warpwatch
