#include <fcntl.h>
#include <unistd.h>

#include "client/commands/command.h"
#include "client/console/console.h"
#include "lib/files/locations.h"
#include "lib/process/process.h"
#include "warpwatch/v1/admin_service.pb.h"

namespace warpwatch {
namespace {

struct Open {
  void Declare(Options& options) {
    options.Add("[JOB]", "", job, "Its number (default: the overview)");
    options.Add("--regression", "NUMBER", regression, "Open this one");
    options.Add("--print", print, "Only print the link, which works once, within two minutes");
    options.SetExamples(
        "  warpwatch open\n  warpwatch open 12\n  warpwatch open --regression 7 --print");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    v1::CreateTicketRequest request;
    request.set_path(job != 0          ? fmt::format("/jobs/{}", job)
                     : regression != 0 ? fmt::format("/regressions/{}", regression)
                                       : "/");
    ASSIGN_OR_RETURN(const auto ticket, invocation.Call(request));
    invocation.Print(ticket, ticket.url() + "\n");
    if (print || invocation.format != "text") return 0;
    const bool has_screen = !Variable("DISPLAY", Variable("WAYLAND_DISPLAY")).empty();
    const std::optional<fs::path> browser =
        IsProgram(Variable("BROWSER"))
            ? std::optional<fs::path>(Variable("BROWSER"))
            : FindProgram(Variable("BROWSER", has_screen ? "xdg-open" : ""));
    if (!browser)
      return Tell("There is no browser here; the link signs you in once, within two minutes."), 0;
    RETURN_IF_ERROR(StartDetached({{*browser, ticket.url()}},
                                  Descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC)),
                                  "/dev/null"));
    return 0;
  }

  std::int64_t job = 0, regression = 0;
  bool print = false;
};

}  // namespace

CliCommand OpenCommand(Options& parent) {
  return MakeCommand<Open>(parent.AddCommand("open", "Open the farm's web pages, signed in"));
}

}  // namespace warpwatch
