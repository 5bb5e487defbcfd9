#include "lib/report/ci.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "lib/html/html.h"
#include "lib/report/cells.h"
#include "lib/report/digest.h"
#include "lib/report/headline.h"
#include "lib/report/kernel_groups.h"
#include "lib/report/markdown.h"
#include "lib/report/summary.h"
#include "lib/url/url.h"

namespace warpwatch {
namespace {

constexpr std::size_t kMaxCommentBytes = 55'000;
constexpr std::size_t kMaxMarkdownRows = 25;
constexpr std::size_t kMaxNameWidth = 100;
constexpr std::size_t kMaxFindingsWidth = 400;
constexpr std::size_t kMaxOutputLines = 15;

Strings MarkdownHeadings(bool timed) {
  if (timed) return {"Verdict", "Kernel", "Time or value", "Change", "Registers", "Findings"};
  return {"Verdict", "Kernel", "Stack (B)", "Spills (B)", "Registers", "Findings"};
}

// A reviewer also needs to know which kernels a change added, removed or redeclared, and which
// benchmarks have no time.
bool IsListedInMarkdown(const v1::KernelComparison& row) {
  return IsNotable(row) || row.verdict() == v1::VERDICT_ADDED ||
         row.verdict() == v1::VERDICT_REMOVED || !row.base_name().empty() ||
         HasFinding(row, FindingKind::kNoTime);
}

Strings MarkdownCells(const v1::KernelComparison& row, const std::string& name, bool timed) {
  Strings notes = TextsOf(row.findings());
  if (timed) std::ranges::move(LocalMemoryOfAdded(row), std::back_inserter(notes));
  const auto count = [&](ResourceField field) { return CountCell(Figure(row, field)); };
  return {RowWords(row),
          Elide(name, kMaxNameWidth),
          timed ? ValueCell(row) : count(ResourceField::kStackBytes),
          timed ? MetricChangeCell(row) : count(ResourceField::kSpillStoreBytes),
          count(ResourceField::kRegisters),
          Elide(fmt::to_string(fmt::join(notes, "; ")), kMaxFindingsWidth)};
}

// Empty if the comparison has nothing to report.
std::string MarkdownSection(const v1::Comparison& comparison) {
  const bool timed = comparison.base().state() == v1::SIDE_STATE_TIMED;
  std::vector<Strings> rows = {MarkdownHeadings(timed)};
  std::size_t notable = 0;
  std::vector<ReportRow> sorted = AllRowsOf({&comparison});
  SortRows(sorted);
  const KernelLabels labels = LabelsOf(sorted);
  for (const ReportRow& row : sorted) {
    if (!IsListedInMarkdown(*row.kernel)) continue;
    ++notable;
    if (notable <= kMaxMarkdownRows)
      rows.push_back(MarkdownCells(*row.kernel, labels.Of(row.kernel->name()), timed));
  }
  const bool total_slower = comparison.gpu_time().verdict() == v1::VERDICT_SLOWER;
  Strings remarks = RemarksOn(comparison);
  const bool lacks_rows = !DescribeUncompared(comparison, UncomparedGroups::kWithoutRows).empty();
  if (notable == 0 && !total_slower && remarks.empty() && !lacks_rows) return "";
  std::ranges::move(DescribeUncompared(comparison, UncomparedGroups::kAll),
                    std::back_inserter(remarks));
  std::ranges::move(DescribeObstacles(comparison), std::back_inserter(remarks));
  std::string text = fmt::format("\n### {}\n\n", MarkdownText(TitleOf(comparison)));
  for (const v1::Difference& change : comparison.differences()) {
    const std::string item = fmt::format("{}: {} → {}", change.what(), change.from(), change.to());
    text += "- " + MarkdownText(item) + "\n";
  }
  if (comparison.gpu_time().has_ratio())
    text += fmt::format("- total GPU time: {}\n", ChangeCell(comparison.gpu_time()));
  for (const std::string& remark : remarks) text += "- " + MarkdownText(remark) + "\n";
  const std::string& output = comparison.candidate().output().empty()
                                  ? comparison.base().output()
                                  : comparison.candidate().output();
  if (!output.empty()) text += "\n" + MarkdownBlock(FirstLines(output, kMaxOutputLines));
  if (notable > 0) text += "\n" + MarkdownTable(rows);
  if (notable > kMaxMarkdownRows)
    text += fmt::format("\n… and {} more.\n", notable - kMaxMarkdownRows);
  return text;
}

std::string MarkdownJobLine(const v1::GetReportResponse& report) {
  const v1::JobSummary& summary = report.summary();
  std::string job = fmt::format("Job {}", report.job());
  // Nobody else could follow a link to this machine.
  if (!report.url().empty() && !IsLoopbackUrl(report.url()))
    job = fmt::format("[{}]({})", job, report.url());
  const std::string variants = fmt::to_string(fmt::join(summary.variants(), ", "));
  std::string text = fmt::format("\n{} of {}, with {}", job, MarkdownText(summary.suite()),
                                 MarkdownText(variants));
  if (summary.state() == v1::JOB_STATE_CANCELLED) {
    text += ", was cancelled";
  } else if (summary.state() != v1::JOB_STATE_FINISHED) {
    text += ", has not ended";
  }
  return text + ".\n";
}

enum class JunitOutcome { kPassed, kFailure, kError, kSkipped };

// The XML element that holds a test case's message.
const char* ElementOf(JunitOutcome outcome) {
  switch (outcome) {
    case JunitOutcome::kFailure:
      return "failure";
    case JunitOutcome::kError:
      return "error";
    case JunitOutcome::kSkipped:
      return "skipped";
    case JunitOutcome::kPassed:
      break;
  }
  return "system-out";
}

class JunitSuite {
 public:
  explicit JunitSuite(std::string title) : title_(std::move(title)) {}

  void AddCase(const std::string& name, JunitOutcome outcome, std::string_view message,
               const std::string& detail) {
    outcomes_.push_back(outcome);
    const char* element = ElementOf(outcome);
    const Html attribute =
        outcome == JunitOutcome::kPassed ? Html() : Markup(R"( message="{}")", message);
    const Html body = Markup("<{}{}>{}\n{}</{}>", element, attribute, message, detail, element);
    cases_ += Markup(R"(    <testcase classname="{}" name="{}">{}</testcase>)"
                     "\n",
                     title_, name, body);
  }

  Html Render() const {
    const auto count = [&](JunitOutcome outcome) { return std::ranges::count(outcomes_, outcome); };
    return Markup(R"(  <testsuite name="{}" tests="{}" failures="{}" errors="{}" skipped="{}">)"
                  "\n{}  </testsuite>\n",
                  title_, outcomes_.size(), count(JunitOutcome::kFailure),
                  count(JunitOutcome::kError), count(JunitOutcome::kSkipped), cases_);
  }

 private:
  std::string title_;
  std::vector<JunitOutcome> outcomes_;
  Html cases_;
};

JunitOutcome JunitOutcomeOf(const v1::KernelComparison& row, const FailOn& fail_on) {
  if (Fails(row, fail_on)) return JunitOutcome::kFailure;
  const bool unchecked = row.verdict() == v1::VERDICT_NOT_MEASURED && row.has_metric();
  if (unchecked || row.verdict() == v1::VERDICT_UNSUPPORTED ||
      row.verdict() == v1::VERDICT_INCONCLUSIVE)
    return JunitOutcome::kSkipped;
  return JunitOutcome::kPassed;
}

JunitOutcome JunitOutcomeOf(const v1::Comparison& comparison, const FailOn& fail_on) {
  const auto is_incomplete = [](const v1::Side& side) {
    return side.state() == v1::SIDE_STATE_ABORTED || side.state() == v1::SIDE_STATE_UNFINISHED;
  };
  const bool neither_side_works =
      comparison.base().state() == v1::SIDE_STATE_BROKEN && !Works(comparison.candidate());
  if (neither_side_works || is_incomplete(comparison.base()) ||
      is_incomplete(comparison.candidate()))
    return JunitOutcome::kError;
  if (FailsAsAWhole(comparison, fail_on)) return JunitOutcome::kFailure;
  if (comparison.verdict() == v1::VERDICT_UNSUPPORTED) return JunitOutcome::kSkipped;
  return JunitOutcome::kPassed;
}

}  // namespace

std::string ToMarkdown(const v1::GetReportResponse& report) {
  std::string text =
      fmt::format("## warpwatch: {}\n", MarkdownText(HeadlineOf(report.comparisons())));
  text += SummariesMarkdown(report);
  if (report.job() != 0) text += MarkdownJobLine(report);
  for (const std::string& note : report.notes()) text += "\n" + MarkdownText(note) + "\n";
  int left_out = 0;
  for (const v1::Comparison& comparison : report.comparisons()) {
    const std::string section = MarkdownSection(comparison);
    if (text.size() + section.size() < kMaxCommentBytes) {
      text += section;
    } else if (!section.empty()) {
      ++left_out;
    }
  }
  if (left_out > 0)
    text += fmt::format("\n… and {} more, for which there is no room.\n",
                        Count(left_out, "comparison"));
  return text;
}

std::string ToJunit(const v1::GetReportResponse& report, const FailOn& fail_on) {
  Html suites;
  for (const v1::Comparison& comparison : report.comparisons()) {
    JunitSuite suite(TitleOf(comparison));
    for (const v1::KernelComparison& row : comparison.kernels()) {
      const std::string message = fmt::format("{} {} {}", VerdictWords(row.verdict()),
                                              MetricChangeCell(row), ValueCell(row));
      suite.AddCase(row.name(), JunitOutcomeOf(row, fail_on), Trim(message), JoinedFindings(row));
    }
    const std::string message =
        VerdictWords(comparison.verdict()) + " " + ChangeCell(comparison.gpu_time());
    Strings remarks = RemarksOn(comparison);
    std::ranges::move(DescribeUncompared(comparison, UncomparedGroups::kAll),
                      std::back_inserter(remarks));
    std::ranges::move(DescribeObstacles(comparison), std::back_inserter(remarks));
    const std::string detail =
        fmt::format("{}\n{}", fmt::join(remarks, "\n"), comparison.candidate().output());
    suite.AddCase("as a whole", JunitOutcomeOf(comparison, fail_on), Trim(message), detail);
    suites += suite.Render();
  }
  const Html document = Markup(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<testsuites name=\"warpwatch\">\n{}</testsuites>\n",
      suites);
  return document.text();
}

}  // namespace warpwatch
