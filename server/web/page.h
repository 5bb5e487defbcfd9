// What all pages have in common.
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
  // The one in its path, if it has one.
  std::int64_t number = 0;

  std::string Field(const std::string& name) const { return std::string(Trim(http.Field(name))); }
  // 0 unless it is a whole number that is not negative.
  std::int64_t Count(const std::string& name) const;
  bool May(const std::string& action) const { return Gate::Allow(caller, action).ok(); }

  // This page's address with one field changed.
  std::string With(const std::string& name, const std::string& value) const;
};

using Page = absl::StatusOr<HttpResponse>;

// `section` is the path of the menu's entry that it belongs to.
HttpResponse Document(const std::string& title, const std::string& section, const Html& body);
HttpResponse Redirect(const std::string& path);

// What to run when there is nothing to show.
Html Empty(const std::string& what, const std::string& command);

// The script fetches it again every two seconds, for as long as it is `changing`.
Html Live(bool changing, const Html& content);

Html Link(const std::string& address, const Html& text);
Html JobLink(std::int64_t job);
// "2026-03-04 17:20 UTC".
Html TimeHtml(const google::protobuf::Timestamp& time);

// A form that puts its fields into this page's address.
Html Filters(const Html& fields);
Html TextField(const PageRequest& request, const std::string& name, const std::string& label,
               const std::string& example);
// An empty choice is shown as "any".
Html Choice(const std::string& name, const std::string& label, const Strings& choices,
            const std::string& chosen);

// Links to the pages before and after, by the field "page", which counts from 0.
Html Pager(const PageRequest& request, bool more);

// A canvas that the script draws on. `label` says in words what it shows.
Html Chart(const char* kind, const google::protobuf::Message& data, const std::string& label);

}  // namespace warpwatch
