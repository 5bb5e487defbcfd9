// The pages that list jobs, show one job, and show a task's log.
#include <re2/re2.h>
#include "lib/compare/verdict.h"
#include "lib/report/headline.h"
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

constexpr int kJobsPerPage = 50;
constexpr int kMaxListedTasks = 500;
constexpr int kDefaultKernelRows = 30;
constexpr std::size_t kMaxVariantsLength = 120;

Html JobBadge(const v1::JobSummary& job) {
  return Badge(StateWords(job.state()),
               job.state() == v1::JOB_STATE_CANCELLED ? Colour::kYellow : Colour::kPlain);
}

Colour TaskColour(const v1::TaskStatus& task) {
  if (task.stuck()) return Colour::kYellow;
  if (task.state() == v1::TASK_STATE_SUCCEEDED) return Colour::kGreen;
  const bool failed = HasEnded(task) && task.state() != v1::TASK_STATE_SKIPPED &&
                      task.state() != v1::TASK_STATE_CANCELLED;
  return failed ? Colour::kRed : Colour::kPlain;
}

Html TaskBadge(const v1::TaskStatus& task) { return Badge(StateWords(task), TaskColour(task)); }

Html ProgressBar(const v1::JobSummary& job) {
  return Markup(
      R"(<progress max="{0}" value="{1}" aria-label="Tasks that have ended"></progress> {1} of {0})",
      job.tasks(), job.ended_tasks());
}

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
    table.Add({TaskBadge(task), task.kind() + " " + task.title(), task.worker(), task.detail(),
               log_link});
  }
  return table.Render("Tasks");
}

// Links to the job's investigations, or offers to start one if something regressed.
absl::StatusOr<Html> ExplainHtml(const PageRequest& request, const v1::GetReportResponse& report) {
  ASSIGN_OR_RETURN(const auto investigations,
                   InvestigationsOf(request.site.database, request.number));
  Html links;
  for (const std::int64_t number : investigations)
    links += Markup(R"(<a href="/investigations/{0}">Investigation {0}</a> )", number);
  if (!links.empty()) return Markup("<p>{}</p>", links);
  const bool worse = std::ranges::any_of(
      report.comparisons(),
      [](const v1::Comparison& comparison) { return IsRegression(comparison.verdict()); });
  if (!worse || !request.MayCall("StartInvestigation")) return Html();
  return Markup(
      R"(<form method="post" action="/jobs/{}/explain"><p><button>Find the cause and a workaround</button></p></form>)",
      request.number);
}

}  // namespace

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

Page JobsPage(const PageRequest& request) {
  const bool all = request.Field("show") == "all";
  ASSIGN_OR_RETURN(auto jobs, ListJobs(request.site.database, request.IntegerField("before"),
                                       kJobsPerPage + 1, all));
  const bool more = jobs.size() > kJobsPerPage;
  if (more) jobs.pop_back();
  HtmlTable table({"Job", "State", "Tasks", "Suite", "Variants", "By", "Submitted"});
  for (const v1::JobSummary& job : jobs) {
    Html tasks;
    if (!HasEnded(job)) {
      tasks = ProgressBar(job);
    } else if (job.tasks() > 0) {
      tasks = std::to_string(job.tasks());
    }
    const std::string variants =
        Elide(fmt::to_string(fmt::join(job.variants(), ", ")), kMaxVariantsLength);
    table.Add({JobLink(job.job()), JobBadge(job), tasks, job.suite(),
               Markup("{}{}", variants, ListOf(Split(job.purpose(), "\n"))), job.user(),
               TimeHtml(job.submit_time())});
  }
  Html list = table.Render("Jobs");
  if (jobs.empty())
    list = CommandHint("There are no jobs yet. To submit one, run:",
                       "warpwatch submit my_kernels.cu --toolkit 12.4,12.6");
  if (more)
    list +=
        Markup(R"(<nav class="pager" aria-label="Pages">{}</nav>)",
               Link(request.UrlWithField("before", std::to_string(jobs.back().job())), "Older →"));
  const Html toggle =
      all ? Link(request.UrlWithField("show", ""), "Hide reruns and investigation steps")
          : Link(request.UrlWithField("show", "all"), "Show reruns and investigation steps");
  const bool is_first_page = request.IntegerField("before") == 0;
  return Document({"Jobs", MenuEntry::kJobs,
                   Markup("<h1>Jobs</h1><p>{}</p>{}", toggle, LiveRegion(is_first_page, list))});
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
  const Html lead = ended ? Html(HeadlineOf(report.comparisons())) : ProgressBar(summary);
  Html body = Markup(R"(<h1>Job {}: {} {}</h1><p class="lead">{}</p><ul class="facts">{}</ul>)",
                     request.number, summary.suite(), JobBadge(summary), lead, facts);
  body += ListOf({report.notes().begin(), report.notes().end()});
  if (ended && !job.archived) {
    ASSIGN_OR_RETURN(const Html explain, ExplainHtml(request, report));
    body += explain;
  }
  if (!ended) body += TasksTable(report);
  const int max_rows = request.Field("rows") == "all" ? kAllRows : kDefaultKernelRows;
  body += ComparisonsHtml(report.comparisons(), std::bind_front(JobKernelUrl, request.number),
                          max_rows);
  const bool has_long_table =
      std::ranges::any_of(report.comparisons(), [](const v1::Comparison& comparison) {
        return comparison.kernels_size() > kDefaultKernelRows;
      });
  if (has_long_table && request.Field("rows").empty())
    body += Markup("<p>{}</p>", Link(request.UrlWithField("rows", "all"), "List every kernel"));
  if (ended && !job.archived) {
    std::string tasks = Count(summary.tasks(), "task");
    if (std::cmp_greater(summary.tasks(), kMaxListedTasks))
      tasks = fmt::format("{} of {}", kMaxListedTasks, tasks);
    body += Markup("<details><summary>{} and their logs</summary>{}</details>", tasks,
                   TasksTable(report));
  }
  return Document(
      {fmt::format("Job {}", request.number), MenuEntry::kJobs, LiveRegion(!ended, body)});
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
  return Document({fmt::format("Log of job {}", request.number), MenuEntry::kJobs,
                   LiveRegion(!HasEnded(*task), body)});
}

}  // namespace warpwatch
