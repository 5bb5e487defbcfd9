#include <unistd.h>

#include "client/commands/command.h"
#include "lib/report/csv.h"
#include "lib/report/history.h"
#include "lib/report/table.h"
#include "lib/schedule/dates.h"

namespace warpwatch {
namespace {

constexpr int kMostCharts = 6;

class History {
 public:
  void Declare(Options& options) {
    options.Add("SUITE", "", suite_, "Its name");
    options.Add("--kernel", "TEXT", kernel_, "Any part of a kernel's or metric's name");
    options.Add("--gpu", "TEXT", gpu_, "Any part of a model's name");
    options.Add("--lane", "NAME", lane_, "Such as 12.6 or newest");
    options.Add("--benchmark", "NAME", benchmark_, "Only this one's");
    options.Add("--since", "WHEN", since_, "Such as 2026-03-01 or 30d");
    options.Add("--until", "WHEN", until_, "Likewise");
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
      ASSIGN_OR_RETURN(*request.mutable_since(), ParseWhen(since_, DayPart::kStart));
    }
    if (!until_.empty()) {
      ASSIGN_OR_RETURN(*request.mutable_until(), ParseWhen(until_, DayPart::kEnd));
    }
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    v1::GetHistoryResponse all;
    do {
      ASSIGN_OR_RETURN(auto page, farm.Call(request));
      request.set_cursor(page.cursor());
      for (v1::TimeSeries& series : *page.mutable_series()) *all.add_series() = std::move(series);
    } while (request.cursor() != 0 && (invocation.format != "text" || all.series().empty()));
    if (all.series().empty())
      return BadInput("no series of {0} fits; `warpwatch history {0}` lists them",
                      ShellJoin({suite_}));
    invocation.Print(all, invocation.format == "csv"    ? ToCsv(all)
                          : invocation.format == "text" ? Render(all, request.cursor() != 0)
                                                        : "");
    return 0;
  }

 private:
  static std::string Render(const v1::GetHistoryResponse& history, bool more) {
    const bool coloured = WantsColour(STDOUT_FILENO);
    if (history.series_size() > kMostCharts) {
      return ListSeries(history.series(), coloured) + (more ? "… and more. " : "") +
             "--kernel, --lane and --gpu choose a few, which are then drawn.\n";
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
  return MakeCommand<History>(parent.AddCommand("history", "Draw a suite's series over time"),
                              kTableFormats);
}

}  // namespace warpwatch
