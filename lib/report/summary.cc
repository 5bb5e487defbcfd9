#include "lib/report/summary.h"

#include <algorithm>

#include "lib/compare/risk.h"
#include "lib/compare/uncompared.h"
#include "lib/compare/verdict.h"
#include "lib/report/digest.h"
#include "lib/report/html_report.h"
#include "lib/report/markdown.h"
#include "lib/report/printable.h"
#include "lib/report/states.h"
#include "lib/report/topics.h"

namespace warpwatch {
namespace {

using FoundTopics = std::map<Topic, v1::SummaryTopic>;

// The first of these topics that a candidate has gives its conclusion.
constexpr std::pair<Topic, const char*> kConclusions[] = {
    {Topic::kNoLongerBuilds, "Do not switch yet: a build fails."},
    {Topic::kWrongResults, "Do not switch yet: results are wrong."},
    {Topic::kFails, "Do not switch yet: something that worked fails."},
    {Topic::kDroppedArchs, "An architecture is dropped. To switch, you must do without it."},
    {Topic::kOverBudget, "A budget is exceeded."},
    {Topic::kSlower, "Something got slower. Find out why before you switch."},
    {Topic::kHighRisk, "Nothing was timed. Time the kernels at high risk before you switch."},
    {Topic::kUnfinished, "The job did not finish, so this is not the whole answer."},
    {Topic::kAlreadyFails, "The base already fails, so this is not the whole answer."},
    {Topic::kUnsupported, "A part is unsupported, so this is not the whole answer."},
    {Topic::kOtherResults, "Results differ. Check them before you switch."},
    {Topic::kUndecided, "Nothing is known to be worse, but some times are undecided."},
};

std::string ConclusionOf(const FoundTopics& topics, const std::vector<ReportRow>& rows) {
  const auto any_has = [&](v1::Verdict verdict) {
    return std::ranges::any_of(
        rows, [&](const ReportRow& row) { return row.kernel->verdict() == verdict; });
  };
  const bool timed =
      any_has(v1::VERDICT_SAME) || any_has(v1::VERDICT_FASTER) || any_has(v1::VERDICT_INCONCLUSIVE);
  for (const auto& [topic, conclusion] : kConclusions) {
    if (!topics.contains(topic)) continue;
    if (topic == Topic::kHighRisk && timed)
      return "Time the kernels at high risk before you switch.";
    return conclusion;
  }
  const bool has_gaps = topics.contains(Topic::kNotCompared) || topics.contains(Topic::kUnproven) ||
                        topics.contains(Topic::kRemoved);
  if (any_has(v1::VERDICT_CHANGED_CODE) || any_has(v1::VERDICT_AT_RISK)) {
    return timed ? "Nothing that was timed got worse, but some changed code was not timed."
                 : "Nothing points to a high risk, but nothing was timed or run.";
  }
  if (timed) return has_gaps ? "Nothing that was compared got worse." : "Nothing got worse.";
  if (any_has(v1::VERDICT_SAME_CODE))
    return has_gaps
               ? "What could be compared is the same machine code. Nothing was run."
               : "The kernels that both sides have are the same machine code. Nothing was run.";
  const bool has_figures = std::ranges::any_of(rows, [](const ReportRow& row) {
    return Works(row.comparison->base()) && !WhyNotCompared(*row.comparison, *row.kernel) &&
           !row.kernel->has_metric();
  });
  return has_figures ? "No kernel's figures got worse. Nothing was run."
                     : "Nothing could be compared.";
}

// `rows` are sorted.
std::string NextCommand(const v1::GetReportResponse& report, const v1::CandidateSummary& summary,
                        const FoundTopics& topics, const std::vector<ReportRow>& rows) {
  const bool has_suspect = !rows.empty() && IsSuspect(*rows[0].kernel);
  const std::string suspect = has_suspect ? TemplateName(rows[0].kernel->name()) : "";
  if (report.job() == 0) {
    Strings words = {"warpwatch", "diff", summary.base(), summary.candidate(), "--all"};
    if (has_suspect) words.back() = "--kernel";
    if (has_suspect) words.push_back(suspect);
    return ShellJoin(words);
  }
  const std::string job = std::to_string(report.job());
  if (topics.contains(Topic::kNoLongerBuilds)) return "warpwatch logs " + job;
  if (topics.contains(Topic::kAlreadyFails) && !has_suspect) return "warpwatch logs " + job;
  if (has_suspect || IsRegression(summary.verdict())) return "warpwatch explain " + job;
  return fmt::format("warpwatch show {} --all", job);
}

std::string SummaryTitle(const v1::CandidateSummary& summary) {
  return fmt::format("{} → {}: {}", summary.base(), summary.candidate(), summary.conclusion());
}

std::string TopicWords(const v1::SummaryTopic& topic) {
  std::string words = topic.kind();
  std::ranges::replace(words, '_', ' ');
  return words;
}

Colour TopicColour(const v1::SummaryTopic& topic) {
  const TopicInfo* info = InfoOf(topic);
  return info == nullptr ? Colour::kPlain : info->colour;
}

}  // namespace

void AddSummaries(v1::GetReportResponse& report) {
  report.clear_candidates();
  if (report.job() != 0 && !HasEnded(report.summary())) return;
  for (const ComparisonSet& comparisons : ByCandidate(report.comparisons())) {
    if (!comparisons[0]->has_candidate()) continue;
    v1::CandidateSummary& summary = *report.add_candidates();
    summary.set_base(comparisons[0]->base().label());
    summary.set_candidate(comparisons[0]->candidate().label());
    for (const v1::Comparison* comparison : comparisons)
      summary.set_verdict(WorseOf(summary.verdict(), comparison->verdict()));
    const FoundTopics topics = FindTopics(comparisons);
    for (const auto& [kind, topic] : topics) *summary.add_topics() = topic;
    std::vector<ReportRow> rows = AllRowsOf(comparisons);
    SortRows(rows);
    summary.set_conclusion(ConclusionOf(topics, rows));
    summary.set_next_command(NextCommand(report, summary, topics, rows));
  }
}

std::string SummariesText(const v1::GetReportResponse& report, bool coloured) {
  std::string text;
  const auto add = [&](const std::string& words, Colour colour, const std::string& value) {
    text += fmt::format("  {}  {}\n", Paint(fmt::format("{:16}", words), colour, coloured),
                        PrintableLine(value));
  };
  for (const v1::CandidateSummary& summary : report.candidates()) {
    if (!text.empty()) text += "\n";
    text += Paint(Wrap(SummaryTitle(summary), 0), Colour::kBold, coloured);
    for (const v1::SummaryTopic& topic : summary.topics())
      add(TopicWords(topic), TopicColour(topic), topic.text());
    add("next", Colour::kBold, summary.next_command());
  }
  return text;
}

std::string SummariesMarkdown(const v1::GetReportResponse& report) {
  std::string text;
  for (const v1::CandidateSummary& summary : report.candidates()) {
    text += fmt::format("\n**{}**\n\n", MarkdownText(SummaryTitle(summary)));
    for (const v1::SummaryTopic& topic : summary.topics())
      text +=
          fmt::format("- {}: {}\n", MarkdownText(TopicWords(topic)), MarkdownText(topic.text()));
    text += fmt::format("- next: {}\n", MarkdownText(summary.next_command()));
  }
  return text;
}

Html SummariesHtml(const v1::GetReportResponse& report) {
  Html html;
  for (const v1::CandidateSummary& summary : report.candidates()) {
    Html items;
    for (const v1::SummaryTopic& topic : summary.topics())
      items += Markup("<dt>{}</dt><dd>{}</dd>", Badge(TopicWords(topic), TopicColour(topic)),
                      topic.text());
    html += Markup(
        R"(<section class="card"><h2>{}</h2><dl class="summary">{}<dt>next</dt><dd><code>{}</code></dd></dl></section>)",
        SummaryTitle(summary), items, summary.next_command());
  }
  return html;
}

}  // namespace warpwatch
