#include <unistd.h>

#include "client/commands/command.h"
#include "lib/report/csv.h"
#include "lib/report/history.h"
#include "lib/report/table.h"
#include "lib/schedule/dates.h"

namespace warpwatch {
namespace {

constexpr int kMaxCharts = 6;

class History {
 public:
  void Declare(Options& options) {
    options.Add("SUITE", "", suite_, "The suite's name");
    options.Add("--kernel", "TEXT", kernel_, "Only kernels and metrics whose name contains TEXT");
    options.Add("--gpu", "TEXT", gpu_, "Only GPU models whose name contains TEXT");
    options.Add("--lane", "NAME", lane_, "Only this lane, such as 12.6 or newest");
    options.Add("--benchmark", "NAME", benchmark_, "Only this benchmark");
    options.Add("--since", "WHEN", since_, "Start at this date or age, such as 2026-03-01 or 30d");
    options.Add("--until", "WHEN", until_, "End at this date or age");
    options.SetExamples(
        "  warpwatch history solver\n  warpwatch history solver --kernel y_solve --since 90d\n  "
        "warpwatch history solver --format csv");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    v1::GetHistoryRequest request;
    request.set_suite(ValidText(suite_));
    request.set_kernel(ValidText(kernel_));
    request.set_gpu(ValidText(gpu_));
    request.set_lane(ValidText(lane_));
    request.set_benchmark(ValidText(benchmark_));
    if (!since_.empty()) {
      ASSIGN_OR_RETURN(*request.mutable_since(), ParseDateOrAge(since_, DayPart::kStart));
    }
    if (!until_.empty()) {
      ASSIGN_OR_RETURN(*request.mutable_until(), ParseDateOrAge(until_, DayPart::kEnd));
    }
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    v1::GetHistoryResponse all;
    // Text output shows only the first page of series; the other formats get all pages.
    do {
      ASSIGN_OR_RETURN(auto page, farm.Call(request));
      request.set_cursor(page.cursor());
      for (v1::TimeSeries& series : *page.mutable_series()) *all.add_series() = std::move(series);
    } while (request.cursor() != 0 && (invocation.format != Format::kText || all.series().empty()));
    if (all.series().empty())
      return BadInput("no series of {0} matches; `warpwatch history {0}` lists all of its series",
                      ShellJoin({suite_}));
    std::string text;
    if (invocation.format == Format::kCsv) text = ToCsv(all);
    if (invocation.format == Format::kText) text = Render(all, request.cursor() != 0);
    invocation.Print(all, text);
    return 0;
  }

 private:
  static std::string Render(const v1::GetHistoryResponse& history, bool more) {
    const bool coloured = WantsColour(STDOUT_FILENO);
    if (history.series_size() > kMaxCharts) {
      return ListSeries(history.series(), coloured) + (more ? "… and more. " : "") +
             "To see charts, narrow the list with --kernel, --lane or --gpu.\n";
    }
    Strings charts;
    for (const v1::TimeSeries& series : history.series())
      charts.push_back(DrawSeries(series, coloured));
    return fmt::to_string(fmt::join(charts, "\n"));
  }

  std::string suite_, kernel_, gpu_, lane_, benchmark_, since_, until_;
};

}  // namespace

CliCommand HistoryCommand(Options& parent) {
  return MakeCommand<History>(parent.AddCommand("history", "Chart a suite's results over time"),
                              kTableFormats);
}

}  // namespace warpwatch
