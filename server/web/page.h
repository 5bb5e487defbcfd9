// The request that a page receives, and the building blocks that all pages share.
#pragma once

#include <google/protobuf/timestamp.pb.h>

#include "lib/report/html_report.h"
#include "lib/url/url.h"
#include "server/api/site.h"
#include "server/web/http.h"

namespace warpwatch {

struct PageRequest {
  Site& site;
  const HttpRequest& http;
  Caller caller;
  // The number in the path, such as 12 in /jobs/12. It is 0 if the path has no number.
  std::int64_t number = 0;

  // Returns a query or form field without surrounding white space.
  std::string Field(const std::string& name) const { return std::string(Trim(http.Field(name))); }
  // Returns 0 unless the field is a non-negative integer.
  std::int64_t IntegerField(const std::string& name) const;
  // Returns whether the caller's role permits the RPC with this name.
  bool MayCall(const std::string& rpc) const { return Gate::Allow(caller, rpc).ok(); }

  // Returns this page's URL with one field changed.
  std::string UrlWithField(const std::string& name, const std::string& value) const;
};

using Page = absl::StatusOr<HttpResponse>;

// An entry of the navigation menu.
enum class MenuEntry {
  kNone,
  kOverview,
  kMatrix,
  kCompare,
  kRegressions,
  kKernels,
  kJobs,
  kWorkers
};

// Kernel names are shortened to this length in a page's title.
inline constexpr std::size_t kMaxTitleLength = 60;

struct PageContent {
  std::string title;
  // The entry that is highlighted.
  MenuEntry menu_entry = MenuEntry::kNone;
  Html body;
  // Must be true if the body holds a Chart. Only then does the page load Chart.js.
  bool has_charts = false;
};

// Wraps the content in a complete HTML document with the navigation menu.
HttpResponse Document(const PageRequest& request, const PageContent& content);
// For a page whose body ends in its filters, and is followed by `results`. An error in the filters
// is shown in their place, so that it can be corrected.
Page FilteredDocument(const PageRequest& request, PageContent content,
                      const absl::StatusOr<Html>& results);
// The error's message as a sentence.
Html ErrorText(const absl::Status& error);
HttpResponse Redirect(const std::string& path);

// A box with an explanation and a command to run, shown where a page has no data.
Html CommandHint(const std::string& explanation, const std::string& command);

// While `changing` is true, pages.js fetches this part of the page again every two seconds.
Html LiveRegion(bool changing, const Html& content);

Html Link(const std::string& address, const Html& text);
Html JobLink(std::int64_t job);
// Shows a time as "2026-03-04 17:20 UTC".
Html TimeHtml(const google::protobuf::Timestamp& time);

// A form that puts its fields into this page's URL.
Html FilterForm(const Html& fields);
Html TextField(const PageRequest& request, const std::string& name, const std::string& label,
               const std::string& example);
// A drop-down list. An empty choice is shown as `no_choice`, and an unknown `chosen` is added.
Html DropDown(const std::string& name, const std::string& label, const Strings& choices,
              const std::string& chosen, const char* no_choice = "any");

// The same with "any" first. It is left out if there is nothing to choose between.
Html FilterDropDown(const PageRequest& request, const std::string& name, const std::string& label,
                    Strings choices);

// A box in the row at the top of a page. An empty address gives no link.
Html Tile(Colour colour, const std::string& address, const Html& content);

// Links to the previous and next page of a list. The field "page" counts from 0.
Html Pager(const PageRequest& request, bool has_next);

// A canvas on which charts.js draws `data`. `kind` is a key of CHART_KINDS in that script, and
// `label` describes the chart to screen readers. `spans` is JSON, as that script's type Span has
// it.
Html Chart(const char* kind, const google::protobuf::Message& data, const std::string& label,
           const std::string& spans = "[]");

}  // namespace warpwatch
