// The list of jobs, one job, and a task's log.
#include <re2/re2.h>
#include "lib/compare/verdict.h"
#include "lib/report/digest.h"
#include "lib/report/states.h"
#include "lib/report/table.h"
#include "server/jobs/progress.h"
#include "server/jobs/report.h"
#include "server/jobs/submission.h"
#include "server/store/investigations.h"
#include "server/store/queue.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr int kOnAPage = 50;
constexpr int kMostTasks = 500;

Html JobBadge(const v1::JobSummary& job) {
  return Badge(StateWords(job.state()), job.state() == v1::JOB_STATE_CANCELLED ? "warn" : "plain");
}

Html TaskBadge(const v1::TaskStatus& task) {
  return Badge(StateWords(task), task.stuck()                               ? "warn"
                                 : task.state() == v1::TASK_STATE_SUCCEEDED ? "good"
                                 : HasEnded(task) && task.state() != v1::TASK_STATE_SKIPPED &&
                                         task.state() != v1::TASK_STATE_CANCELLED
                                     ? "bad"
                                     : "plain");
}

Html Progress(const v1::JobSummary& job) {
  return Markup(
      R"(<progress max="{0}" value="{1}" aria-label="Tasks that have ended"></progress> {1} of {0})",
      job.tasks(), job.ended_tasks());
}

Html TasksTable(const v1::GetReportResponse& report) {
  std::vector<v1::TaskStatus> tasks(report.tasks().begin(), report.tasks().end());
  std::ranges::stable_sort(tasks, {}, [](const v1::TaskStatus& task) {
    return std::tuple(task.state() == v1::TASK_STATE_SUCCEEDED,
                      task.state() != v1::TASK_STATE_RUNNING, !HasEnded(task));
  });
  tasks.resize(std::min<std::size_t>(tasks.size(), kMostTasks));
  HtmlTable table({"State", "Task", "Worker", "Detail", "Log"});
  for (const v1::TaskStatus& task : tasks) {
    table.Add({TaskBadge(task), task.kind() + " " + task.title(), task.worker(), task.detail(),
               task.attempts() == 0
                   ? Html()
                   : Link(fmt::format("/jobs/{}/log?task={}", report.job(), task.task()), "log")});
  }
  return table.Render("Tasks");
}

absl::StatusOr<Html> ExplainHtml(const PageRequest& request, const v1::GetReportResponse& report) {
  ASSIGN_OR_RETURN(const auto investigations,
                   InvestigationsOf(request.site.database, request.number));
  Html links;
  for (const std::int64_t number : investigations)
    links += Markup(R"(<a href="/investigations/{0}">Investigation {0}</a> )", number);
  if (!links.empty()) return Markup("<p>{}</p>", links);
  const bool worse = std::ranges::any_of(report.comparisons(), [](const v1::Comparison& one) {
    return Rank(one.verdict()) <= Rank(v1::VERDICT_AT_RISK);
  });
  if (!worse || !request.May("StartInvestigation")) return Html();
  return Markup(
      R"(<form method="post" action="/jobs/{}/explain"><p><button>Find the cause and a cure</button></p></form>)",
      request.number);
}

}  // namespace

std::string AddressInJob(std::int64_t job, const v1::Comparison& comparison,
                         const v1::KernelComparison& row) {
  return UrlWith(fmt::format("/jobs/{}/kernel", job),
                 {{"benchmark", comparison.benchmark()},
                  {"gpu", comparison.gpu()},
                  {"arch", comparison.arch()},
                  {"base", comparison.base().label()},
                  {"candidate", comparison.candidate().label()},
                  {"name", row.name()}});
}

Page JobsPage(const PageRequest& request) {
  const bool all = request.Field("show") == "all";
  ASSIGN_OR_RETURN(auto jobs,
                   ListJobs(request.site.database, request.Count("before"), kOnAPage + 1, all));
  const bool more = jobs.size() > kOnAPage;
  if (more) jobs.pop_back();
  HtmlTable table({"Job", "State", "Tasks", "Suite", "Variants", "By", "Submitted"});
  for (const v1::JobSummary& job : jobs) {
    table.Add(
        {Markup(R"(<a href="/jobs/{0}">job {0}</a>)", job.job()), JobBadge(job),
         HasEnded(job) ? Html(job.tasks() == 0 ? "" : std::to_string(job.tasks())) : Progress(job),
         job.suite(),
         Markup("{}{}", Elide(fmt::to_string(fmt::join(job.variants(), ", ")), 120),
                ListOf(Split(job.purpose(), "\n"))),
         job.user(), TimeHtml(job.submit_time())});
  }
  Html list = jobs.empty() ? Empty("There are no jobs yet. This makes one:",
                                   "warpwatch submit my_kernels.cu --toolkit 12.4,12.6")
                           : table.Render("Jobs");
  if (more)
    list += Markup(R"(<nav class="pager" aria-label="Pages">{}</nav>)",
                   Link(request.With("before", std::to_string(jobs.back().job())), "Older →"));
  return Document("Jobs", "/jobs",
                  Markup("<h1>Jobs</h1><p>{}</p>{}",
                         Link(request.With("show", all ? "" : "all"),
                              all ? "Hide reruns and investigations' steps"
                                  : "Also show reruns and investigations' steps"),
                         Live(request.Count("before") == 0, list)));
}

Page JobPage(const PageRequest& request) {
  Database& database = request.site.database;
  ASSIGN_OR_RETURN(const StoredJob job, LoadJob(database, request.number, true));
  ASSIGN_OR_RETURN(const Fleet fleet, FleetFor(database, job));
  v1::GetReportResponse report = MakeReport(job, fleet, false);
  const v1::JobSummary& summary = report.summary();
  const bool ended = HasEnded(summary);
  for (v1::Comparison& one : std::exchange(*report.mutable_comparisons(), {})) {
    if (ended || (one.base().state() != v1::SIDE_STATE_UNFINISHED &&
                  one.candidate().state() != v1::SIDE_STATE_UNFINISHED))
      *report.add_comparisons() = std::move(one);
  }
  Html body = Markup(
      R"(<h1>Job {}: {} {}</h1><p class="lead">{}</p><ul class="facts"><li>by <b>{}</b></li><li>{}</li>{}{}</ul>{})",
      request.number, summary.suite(), JobBadge(summary),
      ended ? Html(TallyOf(report.comparisons())) : Progress(summary), summary.user(),
      TimeHtml(summary.submit_time()),
      report.git_commit().empty()
          ? Html()
          : Markup("<li>commit <b>{}</b></li>", report.git_commit().substr(0, 10)),
      summary.purpose().empty() ? Html() : Markup("<li>{}</li>", summary.purpose()),
      ListOf({report.notes().begin(), report.notes().end()}));
  if (ended && !job.archived) {
    ASSIGN_OR_RETURN(const Html explain, ExplainHtml(request, report));
    body += explain;
  }
  if (!ended) body += TasksTable(report);
  body += ComparisonsHtml(report.comparisons(), std::bind_front(AddressInJob, request.number),
                          request.Field("rows") == "all" ? INT32_MAX : 30);
  if (std::ranges::any_of(report.comparisons(),
                          [](const v1::Comparison& one) { return one.kernels_size() > 30; }) &&
      request.Field("rows").empty())
    body += Markup("<p>{}</p>", Link(request.With("rows", "all"), "List every kernel"));
  if (ended && !job.archived)
    body += Markup(
        "<details><summary>{}{}, and their logs</summary>{}</details>",
        std::cmp_greater(summary.tasks(), kMostTasks) ? fmt::format("{} of ", kMostTasks) : "",
        Count(summary.tasks(), "task"), TasksTable(report));
  return Document(fmt::format("Job {}", request.number), "/jobs", Live(!ended, body));
}

Page LogPage(const PageRequest& request) {
  Database& database = request.site.database;
  ASSIGN_OR_RETURN(const StoredJob job, LoadJob(database, request.number, false));
  ASSIGN_OR_RETURN(const Fleet fleet, FleetFor(database, job));
  const v1::GetJobResponse progress = DescribeProgress(job, fleet);
  const auto task =
      std::ranges::find(progress.tasks(), request.Count("task"), &v1::TaskStatus::task);
  if (task == progress.tasks().end())
    return Error(absl::StatusCode::kNotFound, "job {} has no such task, or its logs have expired",
                 request.number);
  v1::ReadLogRequest wanted;
  wanted.set_task(task->task());
  std::string log;
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(const v1::ReadLogResponse page, ReadLog(database, wanted));
    wanted.set_cursor(page.cursor());
    log += page.data();
    more = !page.data().empty();
  }
  static const LazyRE2 kColour = {R"(\x1b\[[\d;]*m)", RE2::Latin1};
  RE2::GlobalReplace(&log, *kColour, "");
  return Document(
      fmt::format("Log of job {}", request.number), "/jobs",
      Live(!HasEnded(*task),
           Markup(
               R"(<h1>{} {} {}</h1><p class="lead">Of {}, on {}. {}</p><pre class="log">{}</pre>)",
               task->kind(), task->title(), TaskBadge(*task), JobLink(request.number),
               task->worker(), task->detail(), log)));
}

}  // namespace warpwatch
