// The list of series, and one series over time.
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

constexpr int kSeriesOnAPage = 50;
constexpr int kMostLanes = 12;

// The same kernel's other lanes and GPUs.
Html Siblings(const std::vector<v1::TimeSeries>& alike, const v1::TimeSeries& own) {
  Html links;
  for (const v1::TimeSeries& one : alike) {
    const v1::Track& track = one.track();
    links += Markup(R"(<a href="/series/{}"{}>{}{}</a>)", one.series(),
                    one.series() == own.series() ? Markup(R"( aria-current="page")") : Html(),
                    track.lane(), track.gpu() == own.track().gpu() ? "" : " on " + track.gpu());
  }
  return alike.size() < 2 ? Html()
                          : Markup(R"(<nav class="tabs" aria-label="Lanes">{}</nav>)", links);
}

Html PointsTable(const v1::TimeSeries& series) {
  HtmlTable table(
      {"Time", ">Value", ">Registers", ">Stack, B", ">Spills, B", "Toolkit", "Changed", "Job"});
  for (auto point = series.points().rbegin(); point != series.points().rend(); ++point) {
    const v1::Figures& figures = point->figures();
    const auto known = [](bool has, std::uint32_t count) {
      return has ? std::to_string(count) : "";
    };
    Strings changes;
    for (const v1::Difference& change : point->changed())
      changes.push_back(fmt::format("{} {} → {}", change.what(), change.from(), change.to()));
    if (!point->entry().broken().empty()) changes.push_back("broken: " + point->entry().broken());
    table.Add({TimeHtml(point->entry().time()),
               figures.has_value() ? FormatValue(figures.value(), series.unit()) : "",
               known(figures.has_registers(), figures.registers()),
               known(figures.has_stack_bytes(), figures.stack_bytes()),
               known(figures.has_spill_store_bytes(), figures.spill_store_bytes()),
               point->entry().toolkit(), ListOf(changes), JobLink(point->entry().job())});
  }
  return table.Render("Results");
}

}  // namespace

Page KernelsPage(const PageRequest& request) {
  Strings suites;
  v1::GetHistoryRequest wanted;
  wanted.set_kernel(request.Field("kernel"));
  wanted.set_gpu(request.Field("gpu"));
  wanted.set_lane(request.Field("lane"));
  wanted.set_cursor(request.Count("after"));
  std::vector<v1::TimeSeries> found;
  RETURN_IF_ERROR(request.site.database.Transact([&](Transaction& transaction) {
    suites = SuiteNames(transaction);
    wanted.set_suite(std::ranges::count(suites, request.Field("suite")) > 0 || suites.empty()
                         ? request.Field("suite")
                         : suites[0]);
    std::vector<std::int64_t> numbers;
    for (const auto& entry : FindSeries(transaction, wanted, kSeriesOnAPage + 1))
      numbers.push_back(entry.first);
    found = NewestOfSeries(transaction, numbers);
    return absl::OkStatus();
  }));
  Html body = Markup("<h1>Kernels</h1>");
  if (suites.empty())
    return Document("Kernels", "/kernels",
                    body += Empty("There is no history yet. Sweeps and imports make one:",
                                  "warpwatch sweep add PATH --base 12.4"));
  body += Filters(Markup("{}{}{}{}", Choice("suite", "Suite", suites, wanted.suite()),
                         TextField(request, "kernel", "Kernel", "part of a name"),
                         TextField(request, "gpu", "GPU", "any"),
                         TextField(request, "lane", "Lane", "any")));
  const bool more = found.size() > kSeriesOnAPage;
  if (more) found.pop_back();
  HtmlTable table({"Kernel", "Benchmark", "GPU", "Lane", ">Newest", ">Registers"});
  for (const v1::TimeSeries& series : found) {
    const v1::Figures& newest = series.points(0).figures();
    table.Add({KernelLink(series.name(), fmt::format("/series/{}", series.series())),
               series.track().benchmark(), series.track().gpu(), series.track().lane(),
               newest.has_value() ? FormatValue(newest.value(), series.unit()) : "",
               newest.has_registers() ? std::to_string(newest.registers()) : ""});
  }
  body += found.empty() ? Markup("<p>No series fits.</p>") : table.Render("Series");
  if (more)
    body += Markup(R"(<nav class="pager" aria-label="Pages">{}</nav>)",
                   Link(request.With("after", std::to_string(found.back().series())), "Next →"));
  return Document("Kernels", "/kernels", body);
}

Page SeriesPage(const PageRequest& request) {
  v1::GetHistoryRequest wanted;
  wanted.set_series(request.number);
  if (!request.Field("since").empty()) {
    ASSIGN_OR_RETURN(*wanted.mutable_since(), ParseWhen(request.Field("since"), DayPart::kStart));
  }
  ASSIGN_OR_RETURN(const v1::GetHistoryResponse history, GetHistory(request.site.database, wanted));
  if (history.series().empty())
    return Error(absl::StatusCode::kNotFound, "series {} has no results{}", request.number,
                 wanted.has_since() ? " since then" : "");
  const v1::TimeSeries& series = history.series(0);
  std::vector<v1::TimeSeries> alike;
  std::vector<Member> members;
  RETURN_IF_ERROR(request.site.database.Transact([&](Transaction& transaction) {
    alike = NewestOfSeries(transaction, SeriesLike(transaction, request.number, kMostLanes));
    members = MembersOfSeries(transaction, request.number);
    return absl::OkStatus();
  }));
  const auto any = [&](bool (v1::Figures::*has)() const) {
    return std::ranges::any_of(series.points(),
                               [&](const v1::Point& point) { return (point.figures().*has)(); });
  };
  const std::string name = ShortName(series.name());
  Html body = Markup(R"(<h1>{}</h1><p class="lead">{}: {}</p>{}{})", KernelLink(series.name(), ""),
                     series.track().suite(), PlaceOf(series.track()),
                     name == series.name() && name.size() < 90
                         ? Html()
                         : Markup(R"(<p class="quiet"><code>{}</code></p>)", series.name()),
                     Siblings(alike, series));
  body += Filters(TextField(request, "since", "Since", "2026-03-01, or 30d"));
  for (const Member& member : members) {
    body += Markup(R"(<p>{} <a href="/regressions/{}">Regression {}</a>: {} ({}), since {}</p>)",
                   Badge(member.lasts ? "ongoing" : "over", member.lasts ? "bad" : "good"),
                   member.regression, member.regression, SizeOf(member.suspect),
                   ValuesOf(member.suspect), DateOf(ToTimestamp(member.since)));
  }
  if (any(&v1::Figures::has_value)) {
    body += Markup(
        R"(<h2>{}</h2>{}<p class="quiet">The band is the steady level ± twice the noise of {:.1f}%. Dashed lines mark a change of toolkit or driver, and ticks one of source. A point leads to its job.</p>)",
        series.method() == "kernel" ? "Time per launch"
        : series.unit() == "s"      ? "Time"
        : series.higher_is_better() ? "Value; higher is better"
                                    : "Value",
        Chart("value", series, "Its value over time; the table below has the figures"),
        100 * series.noise());
  }
  if (any(&v1::Figures::has_registers))
    body +=
        Markup("<h2>Resources</h2>{}",
               Chart("resources", series,
                     "Its registers and local memory over time; the table below has the figures"));
  body += Markup("<details{}><summary>All {}</summary>{}</details>",
                 series.points_size() <= 10 ? " open" : "", Count(series.points_size(), "result"),
                 PointsTable(series));
  return Document(Elide(name, 60), "/kernels", body);
}

}  // namespace warpwatch
