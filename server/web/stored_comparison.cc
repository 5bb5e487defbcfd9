// The page that compares two sets of stored results.
#include <re2/re2.h>

#include "lib/report/headline.h"
#include "lib/schedule/moment.h"
#include "server/history/impact.h"
#include "server/store/series.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

// A side as a person would name it.
std::string SideWords(std::string text) {
  if (text.empty()) return "now";
  RE2::Replace(&text, fmt::format("^(?:{}|{})(.*?)(?:@now)?$", kExactLane, kExactToolkit), "\\1");
  return text.empty() ? "unknown" : text;
}

absl::StatusOr<Html> ComparisonHtml(const PageRequest& request) {
  if (request.Field("from").empty()) {
    return Markup(
        "<p>Each side is a toolkit such as 12.6, a lane, a date, an age such as 7d, or LANE@DATE. "
        "Nothing is run.</p>");
  }
  v1::CompareHistoryRequest query = CompareFilter(request);
  ASSIGN_OR_RETURN(*query.mutable_base(), ParseMoment(request.Field("from")));
  ASSIGN_OR_RETURN(*query.mutable_candidate(), ParseMoment(request.Field("to")));
  ASSIGN_OR_RETURN(auto compared, CompareHistory(request.site.database, query));
  Html body = Markup(R"(<p class="lead">{}</p>)", HeadlineOf(compared.comparisons()));
  body += ListOf({compared.notes().begin(), compared.notes().end()});
  v1::GetReportResponse report;
  report.mutable_comparisons()->Swap(compared.mutable_comparisons());
  const auto row_url = [&](const v1::Comparison& comparison, const v1::KernelComparison& row) {
    return UrlWith("/kernels",
                   {{"suite", query.suite()}, {"kernel", row.name()}, {"gpu", comparison.gpu()}});
  };
  return body += FilteredComparisons(request, std::move(report), row_url);
}

}  // namespace

v1::CompareHistoryRequest CompareFilter(const PageRequest& request) {
  v1::CompareHistoryRequest filter;
  filter.set_suite(request.Field("suite"));
  filter.set_sweep(request.Field("sweep"));
  filter.set_gpu(request.Field("gpu"));
  filter.set_driver(request.Field("driver"));
  return filter;
}

std::string CompareUrl(const v1::CompareHistoryRequest& query) {
  // What follows a lane's last "@" would be read as a time.
  const auto text_of = [](const v1::Moment& moment) {
    return moment.lane() + (moment.lane().find('@') == std::string::npos ? "" : "@now");
  };
  return UrlWith("/compare", {{"suite", query.suite()},
                              {"sweep", query.sweep()},
                              {"gpu", query.gpu()},
                              {"driver", query.driver()},
                              {"from", text_of(query.base())},
                              {"to", text_of(query.candidate())}});
}

Page ComparePage(const PageRequest& request) {
  ASSIGN_OR_RETURN(const Strings suites, request.site.database.With<Strings>(SuiteNames));
  Html fields = FilterDropDown(request, "suite", "Suite", suites);
  fields += TextField(request, "from", "From", "12.4, or 30d");
  fields += TextField(request, "to", "To", "13.0, or now");
  fields += TextField(request, "sweep", "Sweep", "any");
  fields += TextField(request, "gpu", "GPU", "any");
  fields += TextField(request, "driver", "Driver", "any");
  fields += TextField(request, "kernel", "Kernel", "part of a name");
  std::string title = "Compare stored results";
  if (!request.Field("from").empty())
    title = fmt::format("From {} to {}", SideWords(request.Field("from")),
                        SideWords(request.Field("to")));
  return FilteredDocument(
      request, {title, MenuEntry::kCompare, Markup("<h1>{}</h1>{}", title, FilterForm(fields))},
      ComparisonHtml(request));
}

}  // namespace warpwatch
