// The pages that show one job, and a task's log.
#include <re2/re2.h>
#include "lib/compare/risk.h"
#include "lib/compare/selection.h"
#include "lib/compare/verdict.h"
#include "lib/report/headline.h"
#include "lib/report/states.h"
#include "lib/report/summary.h"
#include "lib/report/table.h"
#include "server/jobs/progress.h"
#include "server/jobs/report.h"
#include "server/jobs/submission.h"
#include "server/store/investigations.h"
#include "server/store/queue.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr int kMaxListedTasks = 500;
constexpr int kDefaultKernelRows = 30;

Colour TaskColour(const v1::TaskStatus& task) {
  if (task.stuck()) return Colour::kYellow;
  if (task.state() == v1::TASK_STATE_SUCCEEDED) return Colour::kGreen;
  const bool failed = HasEnded(task) && task.state() != v1::TASK_STATE_SKIPPED &&
                      task.state() != v1::TASK_STATE_CANCELLED;
  return failed ? Colour::kRed : Colour::kPlain;
}

Html TaskBadge(const v1::TaskStatus& task) { return Badge(StateWords(task), TaskColour(task)); }

Html TasksTable(const v1::GetReportResponse& report) {
  std::vector<v1::TaskStatus> tasks(report.tasks().begin(), report.tasks().end());
  // Running tasks come first, then those that ended without success, then queued ones, then the
  // rest.
  std::ranges::stable_sort(tasks, {}, [](const v1::TaskStatus& task) {
    return std::tuple(task.state() == v1::TASK_STATE_SUCCEEDED,
                      task.state() != v1::TASK_STATE_RUNNING, !HasEnded(task));
  });
  tasks.resize(std::min<std::size_t>(tasks.size(), kMaxListedTasks));
  HtmlTable table({"State", "Task", "Worker", "Detail", "Log"});
  for (const v1::TaskStatus& task : tasks) {
    Html log_link;
    if (task.attempts() > 0)
      log_link = Link(fmt::format("/jobs/{}/log?task={}", report.job(), task.task()), "log");
    table.Add({TaskBadge(task), task.kind() + " " + task.title(), task.worker(),
               Prose(task.detail()), log_link});
  }
  return table.Render("Tasks");
}

// Links to the job's investigations. Offers to start one if something regressed and none is
// running.
absl::StatusOr<Html> ExplainHtml(const PageRequest& request, const v1::GetReportResponse& report) {
  Database& database = request.site.database;
  ASSIGN_OR_RETURN(const auto investigations, InvestigationsOf(database, request.number));
  Html html;
  bool running = false;
  for (const std::int64_t number : investigations) {
    ASSIGN_OR_RETURN(const StoredInvestigation stored,
                     LoadInvestigation(database, number, /*with_case=*/false));
    running |= stored.report.state() == v1::JOB_STATE_RUNNING;
    html += Markup(R"(<p><a href="/investigations/{0}">Investigation {0}</a> {1}</p>)", number,
                   Badge(StateWords(stored.report.state()), Colour::kPlain));
  }
  // Where the base fails too, there is no good side to search from.
  const bool worse =
      std::ranges::any_of(report.comparisons(), [](const v1::Comparison& comparison) {
        return Works(comparison.base()) && (IsRegression(comparison.verdict()) ||
                                            std::ranges::any_of(comparison.kernels(), IsSuspect));
      });
  if (running || !worse || !request.MayCall("StartInvestigation")) return html;
  return html += Markup(
             R"(<form method="post" action="/jobs/{}/explain"><p><button>Find the cause and a workaround</button></p></form>)",
             request.number);
}

}  // namespace

Html ProgressBar(const v1::JobSummary& job) {
  return Markup(
      R"(<progress max="{0}" value="{1}" aria-label="Tasks that have ended"></progress> {1} of {0})",
      job.tasks(), job.ended_tasks());
}

Html JobBadge(const v1::JobSummary& job, bool stuck) {
  if (stuck) return Badge("stuck", Colour::kYellow);
  return Badge(StateWords(job.state()),
               job.state() == v1::JOB_STATE_CANCELLED ? Colour::kYellow : Colour::kPlain);
}

Html FilteredComparisons(const PageRequest& request, v1::GetReportResponse report,
                         const RowAddress& address) {
  const std::string kernel = request.Field("kernel");
  if (!kernel.empty()) {
    const absl::Status kept = KeepKernels(kernel, "this report", report);
    if (!kept.ok()) return Markup(R"(<p class="warning">{}</p>)", ErrorText(kept));
  }
  const bool all = request.Field("rows") == "all" || !kernel.empty();
  Html body = ComparisonsHtml(report.comparisons(), address, all ? kAllRows : kDefaultKernelRows);
  const auto is_long = [](const v1::Comparison& comparison) {
    return comparison.kernels_size() > kDefaultKernelRows;
  };
  if (!all && std::ranges::any_of(report.comparisons(), is_long))
    body += Markup("<p>{}</p>", Link(request.UrlWithField("rows", "all"), "List every kernel"));
  return body;
}

std::string JobKernelUrl(std::int64_t job, const v1::Comparison& comparison,
                         const v1::KernelComparison& row) {
  return UrlWith(fmt::format("/jobs/{}/kernel", job),
                 {{"benchmark", comparison.benchmark()},
                  {"gpu", comparison.gpu()},
                  {"arch", comparison.arch()},
                  {"base", comparison.base().label()},
                  {"candidate", comparison.candidate().label()},
                  {"name", row.name()}});
}

Page JobPage(const PageRequest& request) {
  Database& database = request.site.database;
  ASSIGN_OR_RETURN(const StoredJob job, LoadJob(database, request.number, /*with_results=*/true));
  ASSIGN_OR_RETURN(const Fleet fleet, FleetFor(database, job));
  v1::GetReportResponse report = MakeReport(job, fleet, /*with_samples=*/false);
  const v1::JobSummary& summary = report.summary();
  const bool ended = HasEnded(summary);
  // While the job runs, show only the comparisons whose two sides have finished.
  for (v1::Comparison& comparison : std::exchange(*report.mutable_comparisons(), {})) {
    if (ended || (comparison.base().state() != v1::SIDE_STATE_UNFINISHED &&
                  comparison.candidate().state() != v1::SIDE_STATE_UNFINISHED))
      *report.add_comparisons() = std::move(comparison);
  }
  Html facts =
      Markup("<li>by <b>{}</b></li><li>{}</li>", summary.user(), TimeHtml(summary.submit_time()));
  if (!report.git_commit().empty())
    facts += Markup("<li>commit <b>{}</b></li>", report.git_commit().substr(0, 10));
  if (!summary.purpose().empty()) facts += Markup("<li>{}</li>", summary.purpose());
  if (summary.investigation() != 0)
    facts += Markup(R"(<li><a href="/investigations/{0}">a step of investigation {0}</a></li>)",
                    summary.investigation());
  const bool stuck = std::ranges::any_of(report.tasks(), &v1::TaskStatus::stuck);
  const Html lead = ended ? Html(HeadlineOf(report.comparisons())) : ProgressBar(summary);
  Html body = Markup(R"(<h1>Job {}: {} {}</h1><p class="lead">{}</p><ul class="facts">{}</ul>)",
                     request.number, summary.suite(), JobBadge(summary, stuck), lead, facts);
  AddSummaries(report);
  body += SummariesHtml(report);
  body += ListOf({report.notes().begin(), report.notes().end()});
  if (ended && !job.archived) {
    ASSIGN_OR_RETURN(const Html explain, ExplainHtml(request, report));
    body += explain;
  }
  if (!ended) body += TasksTable(report);
  if (ended) body += FilterForm(TextField(request, "kernel", "Kernel", "part of a name"));
  body += FilteredComparisons(request, report, std::bind_front(JobKernelUrl, request.number));
  if (ended && !job.archived) {
    std::string tasks = Count(summary.tasks(), "task");
    if (std::cmp_greater(summary.tasks(), kMaxListedTasks))
      tasks = fmt::format("{} of {}", kMaxListedTasks, tasks);
    body += Markup("<details><summary>{} and their logs</summary>{}</details>", tasks,
                   TasksTable(report));
  }
  return Document(
      request, {fmt::format("Job {}", request.number), MenuEntry::kJobs, LiveRegion(!ended, body)});
}

Page LogPage(const PageRequest& request) {
  Database& database = request.site.database;
  ASSIGN_OR_RETURN(const StoredJob job, LoadJob(database, request.number, /*with_results=*/false));
  ASSIGN_OR_RETURN(const Fleet fleet, FleetFor(database, job));
  const v1::GetJobResponse progress = DescribeProgress(job, fleet);
  const auto task =
      std::ranges::find(progress.tasks(), request.IntegerField("task"), &v1::TaskStatus::task);
  if (task == progress.tasks().end())
    return Error(absl::StatusCode::kNotFound, "job {} has no such task, or its logs have expired",
                 request.number);
  v1::ReadLogRequest read;
  read.set_task(task->task());
  std::string log;
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(const v1::ReadLogResponse page, ReadLog(database, read));
    read.set_cursor(page.cursor());
    log += page.data();
    more = !page.data().empty();
  }
  static const LazyRE2 kAnsiColour = {R"(\x1b\[[\d;]*m)", RE2::Latin1};
  RE2::GlobalReplace(&log, *kAnsiColour, "");
  const Html body = Markup(
      R"(<h1>{} {} {}</h1><p class="lead">Task of {}, on worker {}. {}</p><pre class="log">{}</pre>)",
      task->kind(), task->title(), TaskBadge(*task), JobLink(request.number), task->worker(),
      task->detail(), log);
  return Document(request, {fmt::format("Log of job {}", request.number), MenuEntry::kJobs,
                            LiveRegion(!HasEnded(*task), body)});
}

}  // namespace warpwatch
