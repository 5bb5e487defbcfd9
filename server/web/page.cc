#include "server/web/page.h"

#include <re2/re2.h>

#include "lib/report/json.h"
#include "lib/schedule/dates.h"

namespace warpwatch {
namespace {

struct MenuLink {
  MenuEntry entry;
  const char* path;
  const char* name;
};

constexpr MenuLink kMenu[] = {
    {MenuEntry::kOverview, "/", "Overview"},
    {MenuEntry::kMatrix, "/matrix", "Matrix"},
    {MenuEntry::kCompare, "/compare", "Compare"},
    {MenuEntry::kRegressions, "/regressions", "Regressions"},
    {MenuEntry::kKernels, "/kernels", "Kernels"},
    {MenuEntry::kJobs, "/jobs", "Jobs"},
    {MenuEntry::kWorkers, "/workers", "Workers"},
};

Html AccountHtml(const Caller& caller) {
  if (caller.role == v1::ROLE_UNSPECIFIED) return {};
  return Markup(
      R"(<form class="account" method="post" action="/sign-out"><span>{}<span class="role"> ({})</span></span><button>Sign out</button></form>)",
      caller.name.empty() ? "owner" : caller.name, RoleName(caller.role));
}

}  // namespace

std::int64_t PageRequest::IntegerField(const std::string& name) const {
  std::int64_t value = 0;
  return RE2::FullMatch(Field(name), R"((\d{1,15}))", &value) ? value : 0;
}

std::string PageRequest::UrlWithField(const std::string& name, const std::string& value) const {
  FormFields fields = http.fields;
  // The pages' own fields all have lower-case names; any other field is dropped.
  std::erase_if(fields, [](const auto& field) { return !RE2::FullMatch(field.first, "[a-z]+"); });
  fields.erase("refused");
  fields[name] = value;
  return UrlWith(http.path, {fields.begin(), fields.end()});
}

HttpResponse Document(const PageRequest& request, const PageContent& content) {
  Html menu;
  for (const MenuLink& link : kMenu) {
    const Html current =
        link.entry == content.menu_entry ? Markup(R"( aria-current="page")") : Html();
    menu += Markup(R"(<a href="{}"{}>{}</a>)", link.path, current, link.name);
  }
  Html chart_script;
  if (content.has_charts)
    chart_script = Markup(R"(<script defer src="/static/chart.min.js"></script>)");
  const Html document =
      Markup(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{} · warpwatch</title><link rel="icon" href="/static/icon.svg"><link rel="stylesheet" href="/static/style.css">
{}<script type="module" src="/static/pages.js"></script></head>
<body><a class="skip" href="#main">Skip to the content</a>
<header><a class="brand" href="/">warpwatch</a><nav aria-label="Sections">{}</nav>{}</header>
<p id="notice" role="status"></p><main id="main">{}</main></body></html>
)",
             content.title, chart_script, menu, AccountHtml(request.caller), content.body);
  return {.body = document.text()};
}

Page FilteredDocument(const PageRequest& request, PageContent content,
                      const absl::StatusOr<Html>& results) {
  const bool is_invalid = absl::IsInvalidArgument(results.status());
  if (!results.ok() && !is_invalid && !absl::IsNotFound(results.status())) return results.status();
  content.body += results.ok() ? *results
                               : Markup(R"(<p class="warning" role="alert">{}</p>)",
                                        ErrorText(results.status()));
  HttpResponse response = Document(request, content);
  if (!results.ok()) response.status = is_invalid ? 400 : 404;
  return response;
}

Html ErrorText(const absl::Status& error) {
  std::string text = absl::IsUnavailable(error) ? "try again in a moment" : Message(error);
  if (text.empty()) return {};
  text[0] = static_cast<char>(std::toupper(text[0]));
  return Prose(text.ends_with('?') ? text : text + ".");
}

HttpResponse Redirect(const std::string& path) {
  return {.status = 303, .headers = {{"Location", path}}};
}

Html CommandHint(const std::string& explanation, const std::string& command) {
  return Markup(R"(<div class="empty"><p>{}</p><code>{}</code></div>)", explanation, command);
}

Html LiveRegion(bool changing, const Html& content) {
  return Markup(R"(<div id="live"{}>{}</div>)", changing ? " data-changing" : "", content);
}

Html Link(const std::string& address, const Html& text) {
  return Markup(R"(<a href="{}">{}</a>)", address, text);
}

Html JobLink(std::int64_t job) {
  return job == 0 ? Html() : Markup(R"(<a class="job" href="/jobs/{0}">job {0}</a>)", job);
}

Html TimeHtml(const google::protobuf::Timestamp& time) {
  return Markup(R"(<time datetime="{}">{}</time>)", FormatDateTime(time),
                absl::FormatTime("%Y-%m-%d %H:%M UTC", ToTime(time), absl::UTCTimeZone()));
}

Html FilterForm(const Html& fields) {
  return Markup(R"(<form class="filters">{}<button>Show</button></form>)", fields);
}

Html TextField(const PageRequest& request, const std::string& name, const std::string& label,
               const std::string& example) {
  return Markup(R"(<label>{}<input name="{}" value="{}" placeholder="{}"></label>)", label, name,
                request.Field(name), example);
}

Html DropDown(const std::string& name, const std::string& label, const Strings& choices,
              const std::string& chosen, const char* no_choice) {
  if (choices.empty()) return {};
  Strings all = choices;
  if (std::ranges::count(all, chosen) == 0) all.push_back(chosen);
  Html options;
  for (const std::string& choice : all)
    options += Markup(R"(<option value="{}"{}>{}</option>)", choice,
                      choice == chosen ? " selected" : "", choice.empty() ? no_choice : choice);
  return Markup(R"(<label>{}<select name="{}">{}</select></label>)", label, name, options);
}

Html FilterDropDown(const PageRequest& request, const std::string& name, const std::string& label,
                    Strings choices) {
  if (choices.size() < 2 && request.Field(name).empty()) return {};
  std::erase(choices, "");
  choices.insert(choices.begin(), "");
  return DropDown(name, label, choices, request.Field(name));
}

Html Tile(Colour colour, const std::string& address, const Html& content) {
  if (address.empty())
    return Markup(R"(<div class="tile {}">{}</div>)", CssClassOf(colour), content);
  return Markup(R"(<a class="tile {}" href="{}">{}</a>)", CssClassOf(colour), address, content);
}

Html Pager(const PageRequest& request, bool has_next) {
  const std::int64_t page = request.IntegerField("page");
  if (page == 0 && !has_next) return {};
  const auto link_to = [&](std::int64_t target, const char* text) {
    return Link(request.UrlWithField("page", target == 0 ? "" : std::to_string(target)), text);
  };
  const Html previous = page > 0 ? link_to(page - 1, "← Previous") : Html();
  const Html next = has_next ? link_to(page + 1, "Next →") : Html();
  return Markup(R"(<nav class="pager" aria-label="Pages">{}<span>Page {}</span>{}</nav>)", previous,
                page + 1, next);
}

Html Chart(const char* kind, const google::protobuf::Message& data, const std::string& label,
           const std::string& spans) {
  return Markup(
      R"(<div class="chart {0}"><canvas role="img" aria-label="{1}" data-chart="{0}" data-json="{2}" data-spans="{3}"></canvas></div>)",
      kind, label, ToJson(data, /*indented=*/false), spans);
}

}  // namespace warpwatch
