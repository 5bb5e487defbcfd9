#include "server/web/routes.h"

#include <re2/re2.h>

#include "lib/blobs/digest.h"
#include "lib/files/locations.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr absl::Duration kSessionLifetime = absl::Hours(24 * 30);

// Browsers share cookies between the ports of one host, so each farm's cookie has its own name.
std::string CookieName(const Site& site) {
  return "warpwatch-" + Digest(site.web_url).substr(0, 8);
}

Page StaticFile(const PageRequest& request) {
  static const std::map<std::string, std::string> kTypes = {
      {".css", "text/css"}, {".js", "text/javascript"}, {".svg", "image/svg+xml"}};
  const fs::path name = fs::path(request.http.path).filename();
  ASSIGN_OR_RETURN(std::string bytes, ReadFile(SharedDataPath("web") / name));
  return HttpResponse{.type = kTypes.at(name.extension()),
                      .body = std::move(bytes),
                      .headers = {{"Cache-Control", "max-age=600"}}};
}

Page Health(const PageRequest& request) {
  const bool healthy = request.site.database.Query("SELECT").ok();
  return HttpResponse{.status = healthy ? 200 : 503,
                      .type = "text/plain",
                      .body = healthy ? "ok\n" : "the database does not answer\n"};
}

// Starts a session, given either a one-time ticket from `warpwatch open` or a posted token.
Page SignIn(const PageRequest& request) {
  Site& site = request.site;
  Caller caller;
  if (request.http.method == "POST") {
    ASSIGN_OR_RETURN(caller, site.gate.Identify(request.Field("token")));
  } else {
    ASSIGN_OR_RETURN(const std::optional<Caller> holder,
                     FindSignIn(site.database, SignInKind::kTicket, request.Field("ticket")));
    if (!holder)
      return absl::UnauthenticatedError("this sign-in link has expired or was already used");
    caller = *holder;
  }
  RETURN_IF_ERROR(Gate::Allow(caller, "SignIn"));
  site.gate.Audit(caller, request.http.peer, "SignIn", "", absl::OkStatus());
  ASSIGN_OR_RETURN(const std::string session,
                   CreateSignIn(site.database, SignInKind::kSession, caller, kSessionLifetime));
  // Redirect only within this site: a path such as "//host" would lead to another.
  const std::string next = request.Field("next");
  HttpResponse response = Redirect(RE2::FullMatch(next, R"(/\w[[:graph:]]*)") ? next : "/");
  response.headers["Set-Cookie"] = fmt::format(
      "{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{}", CookieName(site), session,
      absl::ToInt64Seconds(kSessionLifetime), site.web_url.starts_with("https:") ? "; Secure" : "");
  return response;
}

std::optional<std::string> SessionOf(const Site& site, const HttpRequest& request) {
  std::string secret;
  if (!RE2::PartialMatch(request.Header("cookie"), CookieName(site) + R"(=(\w+))", &secret))
    return std::nullopt;
  return secret;
}

Page SignOut(const PageRequest& request) {
  if (const std::optional<std::string> session = SessionOf(request.site, request.http))
    RETURN_IF_ERROR(EndSignIn(request.site.database, *session));
  HttpResponse response = Redirect("/");
  response.headers["Set-Cookie"] = CookieName(request.site) + "=; Path=/; Max-Age=0";
  return response;
}

struct Route {
  RouteName name;
  Page (*serve)(const PageRequest&);
};

const std::vector<Route>& Routes() {
  static const std::vector<Route> routes = {
      {{"GET", "/healthz", ""}, Health},
      {{"GET", "/sign-in", ""}, SignIn},
      {{"POST", "/sign-in", ""}, SignIn},
      {{"POST", "/sign-out", ""}, SignOut},
      {{"GET", "/static/style.css", ""}, StaticFile},
      {{"GET", "/static/icon.svg", ""}, StaticFile},
      {{"GET", "/static/pages.js", ""}, StaticFile},
      {{"GET", "/static/charts.js", ""}, StaticFile},
      {{"GET", "/static/chart.min.js", ""}, StaticFile},
      {{"GET", "/", "ListRegressions"}, OverviewPage},
      {{"GET", "/matrix", "CompareHistory"}, MatrixPage},
      {{"GET", "/compare", "CompareHistory"}, ComparePage},
      {{"GET", "/kernels", "GetHistory"}, KernelsPage},
      {{"GET", "/series/N", "GetHistory"}, SeriesPage},
      {{"GET", "/regressions", "ListRegressions"}, RegressionsPage},
      {{"GET", "/regressions/N", "ListRegressions"}, RegressionPage},
      {{"POST", "/regressions/N/triage", "TriageRegression"}, PostTriage},
      {{"GET", "/jobs", "ListJobs"}, JobsPage},
      {{"GET", "/jobs/N", "GetReport"}, JobPage},
      {{"GET", "/jobs/N/kernel", "GetReport"}, JobKernelPage},
      {{"GET", "/jobs/N/log", "ReadLog"}, LogPage},
      {{"POST", "/jobs/N/explain", "StartInvestigation"}, PostExplain},
      {{"GET", "/investigations/N", "GetInvestigation"}, InvestigationPage},
      {{"GET", "/investigations/N/patch", "GetInvestigation"}, PatchDownload},
      {{"GET", "/investigations/N/bundle", "DownloadBlob"}, BundleDownload},
      {{"GET", "/workers", "ListWorkers"}, WorkersPage},
      {{"GET", "/metrics", "ListWorkers"}, MetricsPage},
  };
  return routes;
}

// Returns no caller if the request has no bearer token, and no session that still holds.
absl::StatusOr<std::optional<Caller>> Authenticate(Site& site, const HttpRequest& request) {
  std::string secret;
  if (RE2::FullMatch(request.Header("authorization"), R"((?i)bearer +(\S+))", &secret)) {
    ASSIGN_OR_RETURN(Caller caller, site.gate.Identify(secret));
    return caller;
  }
  const std::optional<std::string> session = SessionOf(site, request);
  if (!session) return std::nullopt;
  return FindSignIn(site.database, SignInKind::kSession, *session);
}

// Prevents cross-site request forgery: another site's form must not act with a visitor's cookie.
absl::Status CheckOrigin(const Site& site, const HttpRequest& request) {
  const std::string origin = request.Header("origin");
  const bool same_origin = origin == site.web_url || origin == "http://" + request.Header("host") ||
                           origin == "https://" + request.Header("host");
  const bool from_script = origin.empty() && request.Header("cookie").empty();
  if (request.method != "POST" || same_origin || from_script) return absl::OkStatus();
  return absl::PermissionDeniedError("the form came from another site");
}

// Fills in the request's number and caller.
Page Dispatch(PageRequest& request) {
  Site& site = request.site;
  const HttpRequest& http = request.http;
  // A path such as "/jobs/12/log" has the number 12, and belongs to the route "/jobs/N/log".
  std::string pattern = http.path;
  if (RE2::PartialMatch(pattern, R"(^/\w+/(\d{1,15})\b)", &request.number))
    RE2::Replace(&pattern, R"(/\d+)", "/N");
  const std::string method = http.method == "HEAD" ? "GET" : http.method;
  const auto route = std::ranges::find_if(Routes(), [&](const Route& candidate) {
    return candidate.name.path == pattern && candidate.name.method == method;
  });
  if (route == Routes().end()) return absl::NotFoundError("there is no such page");
  const std::string& action = route->name.action;
  bool needs_sign_in = false;
  Page page = [&]() -> Page {
    RETURN_IF_ERROR(CheckOrigin(site, http));
    if (action.empty()) return route->serve(request);
    ASSIGN_OR_RETURN(const std::optional<Caller> caller, Authenticate(site, http));
    if (!caller) {
      needs_sign_in = true;
      return absl::UnauthenticatedError(SessionOf(site, http) ? "you were signed out" : "");
    }
    request.caller = *caller;
    RETURN_IF_ERROR(Gate::Allow(request.caller, action));
    // Workers may call DownloadBlob only for their own tasks, so keep them off every page.
    RETURN_IF_ERROR(Gate::Allow(request.caller, "SignIn"));
    return route->serve(request);
  }();
  // Asking a visitor to sign in is not a refusal, so it stays out of the audit log.
  const bool audited = page.ok() ? !action.empty() : !needs_sign_in;
  if (audited)
    site.gate.Audit(request.caller, http.peer, action.empty() ? "SignIn" : action,
                    ValidText(http.path), page.status());
  return page;
}

struct ErrorKind {
  absl::StatusCode code;
  int http_status;
  const char* title;
};

ErrorKind KindOfError(const absl::Status& error) {
  static constexpr ErrorKind kKinds[] = {
      {absl::StatusCode::kUnauthenticated, 401, "Sign in"},
      {absl::StatusCode::kPermissionDenied, 403, "Not allowed"},
      {absl::StatusCode::kNotFound, 404, "Not found"},
      {absl::StatusCode::kInvalidArgument, 400, "Invalid request"},
      {absl::StatusCode::kFailedPrecondition, 409, "Not ready yet"},
      {absl::StatusCode::kUnavailable, 503, "The database is unavailable"}};
  for (const ErrorKind& kind : kKinds) {
    if (kind.code == error.code()) return kind;
  }
  return {error.code(), 500, "Internal server error"};
}

// Returns the URL to which the visitor is sent after signing in.
std::string UrlAfterSignIn(const HttpRequest& request) {
  if (request.path == "/sign-in") return request.Field("next");
  if (request.method == "GET") return request.target;
  // A form is posted to a path below its page's.
  return request.path.substr(0, request.path.rfind('/'));
}

HttpResponse ErrorPage(const PageRequest& request, const absl::Status& error) {
  const ErrorKind kind = KindOfError(error);
  Html body = Markup(R"(<h1>{}</h1><p class="lead">{}</p>)", kind.title, ErrorText(error));
  if (request.http.method == "POST" && !request.Field("note").empty()) {
    body += Markup(
        R"(<label class="wide">Your note was not saved<textarea readonly rows="4">{}</textarea></label>)",
        request.Field("note"));
  }
  if (absl::IsUnauthenticated(error)) {
    body += CommandHint("To open these pages already signed in, run:", "warpwatch open");
    body += Markup(
        R"(<form class="filters" method="post" action="/sign-in"><label class="wide">Or paste a token<input type="password" name="token" required></label>)"
        R"(<input type="hidden" name="next" value="{}"><button>Sign in</button></form>)",
        UrlAfterSignIn(request.http));
  }
  HttpResponse response = Document(request, {.title = kind.title, .body = body});
  response.status = kind.http_status;
  if (absl::IsUnauthenticated(error)) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

}  // namespace

HttpResponse ServePage(Site& site, const HttpRequest& http) {
  PageRequest request{site, http};
  Page page = Dispatch(request);
  HttpResponse response = page.ok() ? *std::move(page) : ErrorPage(request, page.status());
  response.headers.insert(
      {{"Content-Security-Policy",
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Referrer-Policy", "same-origin"},
       {"Cache-Control", "no-store"}});
  return response;
}

std::vector<RouteName> RouteNames() {
  std::vector<RouteName> names;
  for (const Route& route : Routes()) names.push_back(route.name);
  return names;
}

}  // namespace warpwatch
