// Maps HTTP requests to pages.
#pragma once

#include "server/api/site.h"
#include "server/web/http.h"

namespace warpwatch {

// Authenticates and authorizes the caller as the gRPC API does, and serves the page.
HttpResponse ServePage(Site& site, const HttpRequest& http);

struct RouteName {
  std::string method;
  // "N" stands for a number.
  std::string path;
  // The RPC whose permission the route requires. If it is empty, the route needs no sign-in.
  std::string action;
};

// Lists every route, so that a test can check who may use each.
std::vector<RouteName> RouteNames();

}  // namespace warpwatch
