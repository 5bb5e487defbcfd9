// The routes that start an investigation, show its steps and evidence, and download its patch or
// its bundle.
#include <spdlog/spdlog.h>

#include "lib/bundle/bundle.h"
#include "lib/report/explanation.h"
#include "server/explain/advance.h"
#include "server/jobs/progress.h"
#include "server/jobs/submission.h"
#include "server/store/blobs.h"
#include "server/store/investigations.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

// Only this many kernels are expanded and have their code shown.
constexpr int kMaxExpandedKernels = 5;

// A trial's `harm` is the fraction of the regression that the trial reproduces.
Html TrialBadge(const v1::Trial& trial) {
  constexpr double kMinBadFraction = 0.8;
  constexpr double kMinPartlyBadFraction = 0.2;
  if (!trial.has_harm()) return Badge("not tried", Colour::kPlain);
  if (trial.harm() >= kMinBadFraction) return Badge("bad", Colour::kRed);
  if (trial.harm() >= kMinPartlyBadFraction) return Badge("partly bad", Colour::kYellow);
  return Badge("good", Colour::kGreen);
}

Html TrialsTable(const google::protobuf::RepeatedPtrField<v1::Trial>& trials,
                 const std::string& heading, const v1::Explanation& explanation) {
  HtmlTable table({heading, "Outcome", "Against the base", "Note"});
  for (const v1::Trial& trial : trials)
    table.Add({trial.label(), TrialBadge(trial), Prose(trial.text()), MarkOf(trial, explanation)});
  return table.Render(heading);
}

Html QuietLine(const std::string& text) {
  return text.empty() ? Html() : Markup(R"(<p class="quiet">{}</p>)", Prose(text));
}

// Why no worker can take an investigation's step, if none can.
std::string WhyStepIsStuck(Database& database, std::int64_t number) {
  const absl::StatusOr<StoredJob> job = LoadJob(database, number, /*with_results=*/false);
  if (!job.ok()) return "";
  const absl::StatusOr<Fleet> fleet = FleetFor(database, *job);
  if (!fleet.ok()) return "";
  const v1::GetJobResponse progress = DescribeProgress(*job, *fleet);
  const auto stuck = std::ranges::find_if(progress.tasks(), &v1::TaskStatus::stuck);
  return stuck == progress.tasks().end() ? "" : stuck->detail();
}

// What stands in for the summary of a kernel that has none.
std::string StateSentence(const v1::GetInvestigationResponse& investigation,
                          const std::string& why_stuck) {
  if (investigation.state() == v1::JOB_STATE_CANCELLED)
    return "The investigation was cancelled before it had a conclusion.";
  if (investigation.state() != v1::JOB_STATE_RUNNING)
    return "The investigation ended without a conclusion.";
  if (!why_stuck.empty()) return fmt::format("The investigation is stuck: {}.", why_stuck);
  return "The investigation is running.";
}

Html WorkaroundsTable(const v1::Explanation& explanation) {
  // ">" aligns a column to the right.
  HtmlTable table({"Workaround", "Outcome", ">Recovers", "Against the base"});
  for (const v1::Workaround& workaround : explanation.workarounds()) {
    const v1::WorkaroundState state = workaround.state();
    Colour colour = Colour::kPlain;
    std::string recovered;
    if (state == v1::WORKAROUND_STATE_CONFIRMED || state == v1::WORKAROUND_STATE_HELPS) {
      colour = Colour::kGreen;
      recovered = fmt::format("{:.0f}%", 100 * workaround.recovered());
    } else if (state == v1::WORKAROUND_STATE_REJECTED) {
      colour = Colour::kRed;
    }
    Strings notes(workaround.costs().begin(), workaround.costs().end());
    notes.insert(notes.end(), workaround.caveats().begin(), workaround.caveats().end());
    if (!workaround.correctness().empty()) notes.push_back(workaround.correctness());
    table.Add({Markup("<code>{}</code>{}", WorkaroundWords(workaround), ListOf(notes)),
               Badge(StateWords(state), colour), recovered, Prose(workaround.text())});
  }
  return table.Render("Workarounds");
}

Html ExplanationHtml(const PageRequest& request, const v1::GetInvestigationResponse& whole,
                     const v1::Explanation& explanation, bool expanded) {
  const std::int64_t investigation = whole.investigation();
  Html body;
  if (!explanation.summary().empty())
    body = Markup(R"(<p class="answer">{}</p>)", Prose(explanation.summary()));
  body += FindingsHtml(explanation.findings());
  const auto address_of = [&](const char* download) {
    return UrlWith(
        fmt::format("/investigations/{}/{}", investigation, download),
        {{"kernel", explanation.name()}, {"inquiry", std::to_string(explanation.inquiry())}});
  };
  body += PatchHtml(PatchOf(explanation), address_of("patch"));
  body += BreakdownHtml(explanation);
  body += TrialsTable(explanation.trials(), "Version", explanation);
  body += TrialsTable(explanation.crossings(), "Mixed toolchain", explanation);
  body += QuietLine(DescribeShares(explanation));
  body += WorkaroundsTable(explanation);
  body += QuietLine(explanation.other_settings());
  body += QuietLine(SkippedWorkarounds(explanation));
  if (whole.state() != v1::JOB_STATE_RUNNING && request.MayCall("DownloadBlob")) {
    body += Markup(
        R"(<p>Download a bundle for a bug report: <a href="{0}" download>with your source</a>, or <a href="{0}&amp;source=no" download>without it</a>.</p>)",
        address_of("bundle"));
  }
  if (expanded) {
    for (const v1::CodeDiff& diff : explanation.code()) body += CodeDiffHtml(diff);
  } else {
    const std::string url =
        UrlWith(fmt::format("/investigations/{}", investigation), {{"kernel", explanation.name()}});
    body += Markup("<p>{}</p>", Link(url, "Show this kernel's code side by side"));
  }
  return Markup(
      R"(<details class="card"{}><summary><h3>{}</h3> {} <span class="quiet">{}: {} → {}</span></summary>{}</details>)",
      expanded ? " open" : "", KernelLink(explanation.name(), "", KernelLabels(whole.kernels())),
      VerdictBadge(explanation.verdict()), explanation.benchmark(), explanation.base(),
      explanation.candidate(), body);
}

}  // namespace

Html InvestigationHtml(const PageRequest& request,
                       const v1::GetInvestigationResponse& investigation) {
  const bool ended = investigation.state() != v1::JOB_STATE_RUNNING;
  Html steps;
  std::string why_stuck;
  for (const v1::InvestigationStep& step : investigation.steps()) {
    Html badge;
    if (!step.ended()) {
      const std::string why = WhyStepIsStuck(request.site.database, step.job());
      badge = Badge(why.empty() ? "running" : "stuck", Colour::kYellow);
      if (why_stuck.empty()) why_stuck = why;
    }
    steps += Markup("<li>{} {} {}</li>", JobLink(step.job()), step.title(), badge);
  }
  Html body;
  if (investigation.state() != v1::JOB_STATE_FINISHED ||
      std::ranges::count(investigation.kernels(), "", &v1::Explanation::summary) > 0) {
    body = Markup(R"(<p class="warning">{} {}</p>)", Prose(StateSentence(investigation, why_stuck)),
                  ended ? Link(fmt::format("/jobs/{}", investigation.job()),
                               "The job's page can start another.")
                        : Html());
  }
  body += ListOf({investigation.notes().begin(), investigation.notes().end()});
  body += TuningHtml(investigation);
  int shown = 0;
  for (const v1::Explanation& explanation : investigation.kernels()) {
    if (!request.http.Field("kernel").empty() && explanation.name() != request.http.Field("kernel"))
      continue;
    body += ExplanationHtml(request, investigation, explanation, shown < kMaxExpandedKernels);
    ++shown;
  }
  body += Markup("<details{}><summary>{}{}, with {} of GPU time</summary><ol>{}</ol></details>",
                 ended ? "" : " open", Count(investigation.steps_size(), "step"),
                 ended ? "" : " so far", FormatSeconds(investigation.gpu_seconds()), steps);
  return LiveRegion(!ended, body);
}

Page InvestigationPage(const PageRequest& request) {
  ASSIGN_OR_RETURN(const StoredInvestigation stored,
                   LoadInvestigation(request.site.database, request.number, /*with_case=*/false));
  const Html body =
      Markup(R"(<h1>Investigation {}</h1><p class="lead">Investigates {}.</p>{})", request.number,
             JobLink(stored.report.job()), InvestigationHtml(request, stored.report));
  return Document(request,
                  {fmt::format("Investigation {}", request.number), MenuEntry::kJobs, body});
}

Page PostExplain(const PageRequest& request) {
  v1::StartInvestigationRequest start;
  start.set_job(request.number);
  start.set_user(request.caller.name);
  ASSIGN_OR_RETURN(const std::int64_t number, StartInvestigation(request.site.database, start));
  return Redirect(fmt::format("/investigations/{}", number));
}

Page PatchDownload(const PageRequest& request) {
  ASSIGN_OR_RETURN(const StoredInvestigation stored,
                   LoadInvestigation(request.site.database, request.number, /*with_case=*/false));
  std::string patch = stored.report.tuning().patch();
  for (const v1::Explanation& kernel : stored.report.kernels()) {
    if (kernel.name() == request.http.Field("kernel") &&
        std::to_string(kernel.inquiry()) == request.Field("inquiry"))
      patch = PatchOf(kernel);
  }
  if (patch.empty()) return absl::NotFoundError("the investigation has no such patch");
  const std::string name = fmt::format("warpwatch-job-{}.patch", stored.report.job());
  return HttpResponse{.type = "text/x-diff; charset=utf-8",
                      .body = std::move(patch),
                      .headers = {{"Content-Disposition", "attachment; filename=" + name}}};
}

Page BundleDownload(const PageRequest& request) {
  Database& database = request.site.database;
  ASSIGN_OR_RETURN(StoredInvestigation stored,
                   LoadInvestigation(database, request.number, /*with_case=*/true));
  if (stored.report.state() == v1::JOB_STATE_RUNNING)
    return absl::FailedPreconditionError("the investigation has not ended");
  auto& kernels = *stored.report.mutable_kernels();
  const std::string inquiry = request.Field("inquiry");
  if (!inquiry.empty()) {
    const auto from_other_inquiry = [&](const v1::Explanation& kernel) {
      return std::to_string(kernel.inquiry()) != inquiry;
    };
    kernels.erase(std::remove_if(kernels.begin(), kernels.end(), from_other_inquiry),
                  kernels.end());
  }
  const std::string name = fmt::format("warpwatch-job-{}.tar.gz", stored.report.job());
  const bool with_source = request.Field("source") != "no";
  const BlobReader read = std::bind_front(GetBlobs, std::ref(database));
  ASSIGN_OR_RETURN(ArchiveFiles gathered,
                   GatherBundle(stored.report, request.http.Field("kernel"), with_source, read));
  ByteSource pack = [files = std::move(gathered), name, read](const ByteSink& sink) {
    absl::Status packed = PackArchive(files, name, read, sink);
    if (!packed.ok()) spdlog::warn("the download of {} was cut short: {}", name, Message(packed));
    return packed;
  };
  return HttpResponse{.type = "application/gzip",
                      .headers = {{"Content-Disposition", "attachment; filename=" + name}},
                      .download = std::move(pack)};
}

}  // namespace warpwatch
