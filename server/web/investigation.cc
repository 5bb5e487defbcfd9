// An investigation: starting one, its steps and evidence, and its bundle.
#include "lib/bundle/bundle.h"
#include "lib/report/explanation.h"
#include "server/explain/advance.h"
#include "server/store/blobs.h"
#include "server/store/investigations.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr int kMostInFull = 5;

Html TrialsTable(const google::protobuf::RepeatedPtrField<v1::Trial>& trials,
                 const std::string& heading) {
  HtmlTable table({heading, "Outcome", "Against the base"});
  for (const v1::Trial& trial : trials)
    table.Add({trial.label(),
               !trial.has_harm()     ? Badge("not tried", "plain")
               : trial.harm() >= 0.8 ? Badge("bad", "bad")
               : trial.harm() >= 0.2 ? Badge("partly bad", "warn")
                                     : Badge("good", "good"),
               trial.text()});
  return table.Render(heading);
}

Html ExplanationHtml(const PageRequest& request, std::int64_t investigation,
                     const v1::Explanation& explanation, bool ended, bool in_full) {
  Html body = Markup(R"(<p class="answer">{}</p>)", explanation.summary().empty()
                                                        ? "It is still being looked into."
                                                        : explanation.summary());
  body += FindingsHtml(explanation.findings());
  body += TrialsTable(explanation.trials(), "Version");
  body += TrialsTable(explanation.crossings(), "Stages crossed");
  HtmlTable cures({"Cure", "Outcome", ">Recovers", "Against the base"});
  for (const v1::Workaround& one : explanation.workarounds()) {
    const bool helps =
        one.state() == v1::WORKAROUND_STATE_CONFIRMED || one.state() == v1::WORKAROUND_STATE_HELPS;
    Strings notes(one.costs().begin(), one.costs().end());
    if (!one.correctness().empty()) notes.push_back(one.correctness());
    cures.Add(
        {Markup("<code>{}</code>{}", one.label(), ListOf(notes)),
         Badge(StateWords(one.state()), helps                                          ? "good"
                                        : one.state() == v1::WORKAROUND_STATE_REJECTED ? "bad"
                                                                                       : "plain"),
         helps ? fmt::format("{:.0f}%", 100 * one.recovered()) : "", one.text()});
  }
  body += cures.Render("Cures");
  if (ended && !explanation.code().empty() && request.May("DownloadBlob")) {
    const std::string address = UrlWith(
        fmt::format("/investigations/{}/bundle", investigation),
        {{"kernel", explanation.name()}, {"inquiry", std::to_string(explanation.inquiry())}});
    body += Markup(
        R"(<p>A bundle for a bug report: <a href="{0}" download>with your source</a>, or <a href="{0}&amp;source=no" download>without it</a>.</p>)",
        address);
  }
  for (const v1::CodeDiff& diff : explanation.code()) body += in_full ? CodeDiffHtml(diff) : Html();
  if (!in_full)
    body += Markup("<p>{}</p>", Link(UrlWith(fmt::format("/investigations/{}", investigation),
                                             {{"kernel", explanation.name()}}),
                                     "Its code, side by side"));
  return Markup(
      R"(<details class="card"{}><summary><h3>{}</h3> {} <span class="quiet">{}: {} → {}</span></summary>{}</details>)",
      in_full ? " open" : "", KernelLink(explanation.name(), ""),
      VerdictBadge(explanation.verdict()), explanation.benchmark(), explanation.base(),
      explanation.candidate(), body);
}

}  // namespace

Html InvestigationHtml(const PageRequest& request,
                       const v1::GetInvestigationResponse& investigation) {
  const bool ended = investigation.state() != v1::JOB_STATE_RUNNING;
  Html body = ListOf({investigation.notes().begin(), investigation.notes().end()});
  int shown = 0;
  for (const v1::Explanation& explanation : investigation.kernels()) {
    if (!request.http.Field("kernel").empty() && explanation.name() != request.http.Field("kernel"))
      continue;
    body += ExplanationHtml(request, investigation.investigation(), explanation, ended,
                            shown++ < kMostInFull);
  }
  Html steps;
  for (const v1::InvestigationStep& step : investigation.steps())
    steps += Markup("<li>{} {} {}</li>", JobLink(step.job()), step.title(),
                    Badge(step.ended() ? "" : "under way", "warn"));
  body += Markup("<details{}><summary>{}{}, with {} of GPU time</summary><ol>{}</ol></details>",
                 ended ? "" : " open", Count(investigation.steps_size(), "step"),
                 ended ? "" : " so far", FormatSeconds(investigation.gpu_seconds()), steps);
  return Live(!ended, body);
}

Page InvestigationPage(const PageRequest& request) {
  ASSIGN_OR_RETURN(const StoredInvestigation stored,
                   LoadInvestigation(request.site.database, request.number, false));
  return Document(
      fmt::format("Investigation {}", request.number), "/jobs",
      Markup(R"(<h1>Investigation {}</h1><p class="lead">Of {}{}</p>{})", request.number,
             JobLink(stored.report.job()),
             stored.report.state() == v1::JOB_STATE_CANCELLED ? "; it was cancelled" : "",
             InvestigationHtml(request, stored.report)));
}

Page PostExplain(const PageRequest& request) {
  v1::StartInvestigationRequest wanted;
  wanted.set_job(request.number);
  wanted.set_user(request.caller.name);
  ASSIGN_OR_RETURN(const std::int64_t number, StartInvestigation(request.site.database, wanted));
  return Redirect(fmt::format("/investigations/{}", number));
}

Page BundleDownload(const PageRequest& request) {
  Database& database = request.site.database;
  ASSIGN_OR_RETURN(StoredInvestigation stored, LoadInvestigation(database, request.number, true));
  if (stored.report.state() == v1::JOB_STATE_RUNNING)
    return absl::FailedPreconditionError("the investigation has not ended");
  auto& kernels = *stored.report.mutable_kernels();
  const std::string inquiry = request.Field("inquiry");
  kernels.erase(std::remove_if(kernels.begin(), kernels.end(),
                               [&](const v1::Explanation& one) {
                                 return !inquiry.empty() &&
                                        std::to_string(one.inquiry()) != inquiry;
                               }),
                kernels.end());
  ASSIGN_OR_RETURN(ScratchFolder scratch, ScratchFolder::In(fs::temp_directory_path()));
  const std::string name = fmt::format("warpwatch-job-{}.tar.gz", stored.report.job());
  RETURN_IF_ERROR(WriteBundle(stored.report, request.http.Field("kernel"),
                              request.Field("source") != "no",
                              std::bind_front(GetBlob, std::ref(database)), scratch.path() / name));
  return HttpResponse{.type = "application/gzip",
                      .headers = {{"Content-Disposition", "attachment; filename=" + name}},
                      .download = std::make_shared<ScratchFolder>(std::move(scratch))};
}

}  // namespace warpwatch
