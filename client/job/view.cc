#include "client/job/view.h"

#include <absl/time/time.h>

#include <fmt/ranges.h>
#include "client/job/follow.h"
#include "lib/report/states.h"
#include "lib/report/summary.h"
#include "lib/report/table.h"

namespace warpwatch {
namespace {

std::string Heading(const v1::GetReportResponse& report) {
  const v1::JobSummary& job = report.summary();
  int compiled = 0;
  int reused = 0;
  for (const v1::TaskStatus& task : report.tasks()) {
    if (task.kind() != kBuildTask || task.state() != v1::TASK_STATE_SUCCEEDED) continue;
    if (task.is_no_build()) continue;
    if (task.reused()) {
      ++reused;
    } else {
      ++compiled;
    }
  }
  std::string builds = fmt::format("; {} compiled, {} reused", Count(compiled, "build"), reused);
  const auto is_real_build = [](const v1::TaskStatus& task) {
    return task.kind() == kBuildTask && !task.is_no_build();
  };
  if (!report.tasks().empty() && std::ranges::none_of(report.tasks(), is_real_build))
    builds.clear();
  const std::string commit = report.git_commit().substr(0, 10);
  return fmt::format("Job {}: {}{}{}, submitted {}, {}{}", job.job(), job.suite(),
                     commit.empty() ? "" : " at ", commit, LocalTime(job.submit_time()),
                     StateWords(job.state()), builds);
}

std::string UnfinishedTasks(const v1::GetReportResponse& report, bool coloured) {
  Table table({"STATE", "TASK", "WORKER", "DETAIL"});
  for (const v1::TaskStatus& task : report.tasks()) {
    if (HasEnded(task)) continue;
    const Strings cells = {StateWords(task), task.kind() + " " + task.title(), task.worker()};
    if (task.stuck()) {
      table.Add(cells, {task.detail()}, Colour::kYellow);
    } else {
      table.Add({cells[0], cells[1], cells[2], task.detail()});
    }
  }
  return table.Render(coloured);
}

bool IsPending(const v1::Comparison& comparison) {
  return comparison.base().state() == v1::SIDE_STATE_UNFINISHED ||
         comparison.candidate().state() == v1::SIDE_STATE_UNFINISHED;
}

}  // namespace

std::string LocalTime(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%d %H:%M", absl::FromUnixSeconds(time.seconds()),
                          absl::LocalTimeZone());
}

std::string RenderReport(const v1::GetReportResponse& report, const TerminalOptions& options) {
  std::string text = SummariesText(report, options.coloured);
  if (!text.empty()) text += "\n";
  text += Wrap(Heading(report), 0) + Wrap(report.url(), 0);
  for (const std::string& note : report.notes()) text += Wrap(note, 0);
  if (HasEnded(report.summary())) return text + RenderComparisons(report.comparisons(), options);
  google::protobuf::RepeatedPtrField<v1::Comparison> settled;
  for (const v1::Comparison& comparison : report.comparisons()) {
    if (!IsPending(comparison)) *settled.Add() = comparison;
  }
  return text + RenderComparisons(settled, options) + "\n" +
         UnfinishedTasks(report, options.coloured);
}

}  // namespace warpwatch
