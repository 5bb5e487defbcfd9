// The routes that start an investigation, show its steps and evidence, and download its patch or
// its bundle.
#include <spdlog/spdlog.h>

#include "lib/bundle/bundle.h"
#include "lib/report/explanation.h"
#include "server/explain/advance.h"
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
                 const std::string& heading) {
  HtmlTable table({heading, "Outcome", "Against the base"});
  for (const v1::Trial& trial : trials) table.Add({trial.label(), TrialBadge(trial), trial.text()});
  return table.Render(heading);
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
               Badge(StateWords(state), colour), recovered, workaround.text()});
  }
  return table.Render("Workarounds");
}

Html ExplanationHtml(const PageRequest& request, std::int64_t investigation,
                     const v1::Explanation& explanation, bool ended, bool expanded) {
  Html body = Markup(R"(<p class="answer">{}</p>)", explanation.summary().empty()
                                                        ? "This kernel is still being investigated."
                                                        : explanation.summary());
  body += FindingsHtml(explanation.findings());
  const auto address_of = [&](const char* download) {
    return UrlWith(
        fmt::format("/investigations/{}/{}", investigation, download),
        {{"kernel", explanation.name()}, {"inquiry", std::to_string(explanation.inquiry())}});
  };
  body += PatchHtml(PatchOf(explanation), address_of("patch"));
  body += BreakdownHtml(explanation);
  body += TrialsTable(explanation.trials(), "Version");
  body += TrialsTable(explanation.crossings(), "Mixed toolchain");
  body += WorkaroundsTable(explanation);
  if (!explanation.other_settings().empty())
    body += Markup(R"(<p class="quiet">{}</p>)", explanation.other_settings());
  if (ended && !explanation.code().empty() && request.MayCall("DownloadBlob")) {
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
      expanded ? " open" : "", KernelLink(explanation.name(), ""),
      VerdictBadge(explanation.verdict()), explanation.benchmark(), explanation.base(),
      explanation.candidate(), body);
}

}  // namespace

Html InvestigationHtml(const PageRequest& request,
                       const v1::GetInvestigationResponse& investigation) {
  const bool ended = investigation.state() != v1::JOB_STATE_RUNNING;
  Html body = ListOf({investigation.notes().begin(), investigation.notes().end()});
  body += TuningHtml(investigation);
  int shown = 0;
  for (const v1::Explanation& explanation : investigation.kernels()) {
    if (!request.http.Field("kernel").empty() && explanation.name() != request.http.Field("kernel"))
      continue;
    body += ExplanationHtml(request, investigation.investigation(), explanation, ended,
                            shown < kMaxExpandedKernels);
    ++shown;
  }
  Html steps;
  for (const v1::InvestigationStep& step : investigation.steps()) {
    const Html badge = step.ended() ? Html() : Badge("running", Colour::kYellow);
    steps += Markup("<li>{} {} {}</li>", JobLink(step.job()), step.title(), badge);
  }
  body += Markup("<details{}><summary>{}{}, with {} of GPU time</summary><ol>{}</ol></details>",
                 ended ? "" : " open", Count(investigation.steps_size(), "step"),
                 ended ? "" : " so far", FormatSeconds(investigation.gpu_seconds()), steps);
  return LiveRegion(!ended, body);
}

Page InvestigationPage(const PageRequest& request) {
  ASSIGN_OR_RETURN(const StoredInvestigation stored,
                   LoadInvestigation(request.site.database, request.number, /*with_case=*/false));
  Html body = Markup(R"(<h1>Investigation {}</h1><p class="lead">Investigates {}.)", request.number,
                     JobLink(stored.report.job()));
  if (stored.report.state() == v1::JOB_STATE_CANCELLED) body += " The investigation was cancelled.";
  body += Markup("</p>{}", InvestigationHtml(request, stored.report));
  return Document({fmt::format("Investigation {}", request.number), MenuEntry::kJobs, body});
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
