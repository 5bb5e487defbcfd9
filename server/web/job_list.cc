// The page that lists jobs, with the outcome of each.
#include <fmt/ranges.h>

#include <mutex>

#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/digest.h"
#include "lib/report/headline.h"
#include "lib/report/states.h"
#include "server/jobs/progress.h"
#include "server/jobs/report.h"
#include "server/store/workers.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr int kJobsPerPage = 50;
constexpr std::size_t kMaxVariantsLength = 120;
// After this long, a page leaves the remaining outcomes to its next refresh.
constexpr absl::Duration kOutcomesTimeLimit = absl::Seconds(1);

Html OutcomeHtml(Database& database, std::int64_t number, absl::Status& status) {
  const absl::StatusOr<StoredJob> job = LoadJob(database, number, /*with_results=*/true);
  status = job.status();
  if (!job.ok()) return Badge("unknown", Colour::kYellow);
  const v1::GetReportResponse report = MakeReport(*job, {}, /*with_samples=*/false);
  v1::Verdict worst = v1::VERDICT_NOT_MEASURED;
  for (const v1::Comparison& comparison : report.comparisons())
    worst = WorseOf(worst, ShownVerdict(comparison));
  const std::string headline = HeadlineOf(report.comparisons());
  const std::size_t end_of_worst = std::min(headline.find_first_of(",;"), headline.size());
  // One faster kernel does not make a job green.
  const Colour colour = worst == v1::VERDICT_FASTER ? Colour::kPlain : ColourOf(worst);
  return Markup(R"({}<span class="quiet">{}</span>)",
                Badge(headline.substr(0, end_of_worst), colour), headline.substr(end_of_worst));
}

// An ended job's outcome never changes, and takes its whole report to work out.
class Outcomes {
 public:
  // No value if it is not known and the deadline has passed.
  std::optional<Html> Of(Database& database, std::int64_t job, absl::Time deadline) {
    constexpr std::size_t kMaxRemembered = 10'000;
    if (const std::lock_guard lock(mutex_); known_.contains(job)) return known_[job];
    if (absl::Now() > deadline) return std::nullopt;
    absl::Status status;
    Html outcome = OutcomeHtml(database, job, status);
    const std::lock_guard lock(mutex_);
    if (known_.size() >= kMaxRemembered) known_.clear();
    if (status.ok()) known_[job] = outcome;
    return outcome;
  }

 private:
  std::mutex mutex_;
  std::map<std::int64_t, Html> known_;
};

bool IsStuck(Database& database, std::int64_t number, const Fleet& fleet) {
  const absl::StatusOr<StoredJob> job = LoadJob(database, number, /*with_results=*/false);
  return job.ok() &&
         std::ranges::any_of(DescribeProgress(*job, fleet).tasks(), &v1::TaskStatus::stuck);
}

}  // namespace

Page JobsPage(const PageRequest& request) {
  static Outcomes outcomes;
  Database& database = request.site.database;
  const JobFilter filter{.before = request.IntegerField("before"),
                         .limit = kJobsPerPage + 1,
                         .offset = request.IntegerField("page") * kJobsPerPage,
                         .all = request.Field("show") == "all",
                         .text = request.Field("text")};
  ASSIGN_OR_RETURN(auto jobs, ListJobs(database, filter));
  const bool more = jobs.size() > kJobsPerPage;
  if (more) jobs.pop_back();
  Fleet fleet;
  if (!std::ranges::all_of(jobs, [](const v1::JobSummary& job) { return HasEnded(job); })) {
    ASSIGN_OR_RETURN(fleet, ListWorkers(database));
  }
  const absl::Time deadline = absl::Now() + kOutcomesTimeLimit;
  bool changing = filter.before == 0 && filter.offset == 0;
  HtmlTable table({"Job", "State", "Outcome", "Suite", "Variants", "By", "Submitted"});
  for (const v1::JobSummary& job : jobs) {
    const bool ended = HasEnded(job);
    const std::optional<Html> outcome =
        ended ? outcomes.Of(database, job.job(), deadline) : ProgressBar(job);
    changing |= !ended || !outcome;
    const std::string variants =
        Elide(fmt::to_string(fmt::join(job.variants(), ", ")), kMaxVariantsLength);
    table.Add({JobLink(job.job()), JobBadge(job, !ended && IsStuck(database, job.job(), fleet)),
               outcome.value_or("…"), job.suite(),
               Markup("{}{}", variants, ListOf(Split(job.purpose(), "\n"))), job.user(),
               TimeHtml(job.submit_time())});
  }
  Html list = table.Render("Jobs");
  if (jobs.empty()) {
    list = CommandHint("There are no such jobs yet. To submit one, run:",
                       "warpwatch submit my_kernels.cu --toolkit 12.4,12.6");
  }
  list += Pager(request, more);
  const Html toggle =
      filter.all ? Link(request.UrlWithField("show", ""), "Hide reruns and investigation steps")
                 : Link(request.UrlWithField("show", "all"), "Show reruns and investigation steps");
  const Html form = FilterForm(Markup(R"({}<input type="hidden" name="show" value="{}">)",
                                      TextField(request, "text", "Suite, variant or user", "any"),
                                      request.Field("show")));
  return Document(request,
                  {"Jobs", MenuEntry::kJobs,
                   Markup("<h1>Jobs</h1>{}<p>{}</p>{}", form, toggle, LiveRegion(changing, list))});
}

}  // namespace warpwatch
