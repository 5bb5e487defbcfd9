#include <fcntl.h>
#include <unistd.h>

#include "client/commands/command.h"
#include "client/console/console.h"
#include "lib/files/locations.h"
#include "lib/process/process.h"
#include "warpwatch/v1/admin_service.pb.h"

namespace warpwatch {
namespace {

std::optional<fs::path> FindBrowser() {
  if (IsProgram(EnvironmentVariable("BROWSER"))) return EnvironmentVariable("BROWSER");
  const bool has_display =
      !EnvironmentVariable("DISPLAY", EnvironmentVariable("WAYLAND_DISPLAY")).empty();
  return FindProgram(EnvironmentVariable("BROWSER", has_display ? "xdg-open" : ""));
}

struct Open {
  void Declare(Options& options) {
    job.DeclareOptional(options, "The job's number, or last (default: the overview page)");
    options.Add("--regression", "NUMBER", regression, "Open this regression");
    options.Add("--print", print, "Only print the link, which works once, within two minutes");
    options.SetExamples(
        "  warpwatch open\n  warpwatch open 12\n  warpwatch open --regression 7 --print");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    v1::CreateTicketRequest request;
    if (!job.empty()) {
      ASSIGN_OR_RETURN(const std::int64_t number, job.Number(invocation));
      request.set_path(fmt::format("/jobs/{}", number));
    } else if (regression != 0) {
      request.set_path(fmt::format("/regressions/{}", regression));
    } else {
      request.set_path("/");
    }
    ASSIGN_OR_RETURN(const auto ticket, invocation.Call(request));
    invocation.Print(ticket, ticket.url() + "\n");
    if (print || invocation.format != Format::kText) return 0;
    const std::optional<fs::path> browser = FindBrowser();
    if (!browser) {
      Tell("No browser was found. Open the link within two minutes; it signs you in once.");
      return 0;
    }
    RETURN_IF_ERROR(StartDetached({{*browser, ticket.url()}},
                                  Descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC)),
                                  "/dev/null"));
    return 0;
  }

  JobArgument job;
  std::int64_t regression = 0;
  bool print = false;
};

}  // namespace

CliCommand OpenCommand(Options& parent) {
  return MakeCommand<Open>(parent.AddCommand("open", "Open the farm's web pages, signed in"));
}

}  // namespace warpwatch
