#include "lib/report/summary.h"

#include "lib/compare/finding_kinds.h"
#include "lib/files/files.h"
#include "lib/report/ci.h"
#include "lib/report/html_report.h"
#include "lib/report/terminal.h"
#include "lib/report/topics.h"
#include "tests/support/checks.h"
#include "tests/support/source_file.h"

namespace warpwatch {
namespace {

// `rest` is text that changes a comparison in which both sides were timed.
v1::Comparison TimedComparison(const std::string& rest) {
  auto comparison = Proto<v1::Comparison>(R"(benchmark: 'b' gpu: 'H200' arch: 'sm_90'
      base { label: '12.4' state: SIDE_STATE_TIMED } candidate { label: '12.6' state: SIDE_STATE_TIMED })");
  comparison.MergeFrom(Proto<v1::Comparison>(rest));
  return comparison;
}

std::string TimedRow(const std::string& name, const std::string& verdict, double ratio) {
  return fmt::format(R"(kernels {{ name: '{}' verdict: VERDICT_{} ratio: {} same_code: false
      base_seconds: 1 candidate_seconds: {} base_launches: 1 candidate_launches: 1
      output {{ state: OUTPUT_STATE_IDENTICAL }} }})",
                     name, verdict, ratio, ratio);
}

v1::GetReportResponse Summarised(const std::vector<v1::Comparison>& comparisons) {
  auto report = Proto<v1::GetReportResponse>("job: 7 summary { state: JOB_STATE_FINISHED }");
  report.mutable_comparisons()->Assign(comparisons.begin(), comparisons.end());
  AddSummaries(report);
  return report;
}

TEST(Summary, SaysWhatBrokeWhatChangedWhatWasLeftOutAndWhatToDo) {
  const v1::GetReportResponse report = Summarised(
      {TimedComparison("verdict: VERDICT_SLOWER gpu_time { ratio: 1.1 base_seconds: 4 }" +
                       TimedRow("void solve<5>()", "SLOWER", 1.1) +
                       TimedRow("void solve<7>()", "SLOWER", 1.3) +
                       TimedRow("scan()", "FASTER", 0.9) + TimedRow("fill()", "SAME", 1) +
                       R"(uncompared { text: 'the suite excludes' kernels: 'check()' }
                          findings { kind: 'new_warning' subject: 'a.cu(3): warning: old' })"),
       TimedComparison(R"(benchmark: 'fft' verdict: VERDICT_BROKEN
           candidate { state: SIDE_STATE_BROKEN build_failed: true output: '/long/path/f.cu(9): error: gone\nmore' })")});
  EXPECT_EQ(SummariesText(report, false), R"(12.4 → 12.6: Do not switch yet: a build fails.
  no longer builds  fft: f.cu(9): error: gone
  slower            2: solve<…> ×2 up to +30.0%
  new warnings      a.cu(3): warning: old
  faster            scan -10.0%
  total             GPU time 4.00 → 4.40 s (+10.0%); other machine code in 4 of 4 kernels
  not compared      1 kernel that the suite excludes
  next              warpwatch logs 7
)");
  EXPECT_EQ(report.candidates(0).verdict(), v1::VERDICT_BROKEN);
  for (const std::string& text : {ToMarkdown(report), Must(ToHtml(report))}) {
    EXPECT_LT(text.find("a build fails"), text.find("on H200"));
    EXPECT_THAT(text, AllOf(HasSubstr("up to +30.0%"), HasSubstr("warpwatch logs 7")));
  }
}

TEST(Summary, AGapIsNeverCalledSafe) {
  const auto text_of = [](const std::string& rest) {
    return SummariesText(
        Summarised({TimedComparison(TimedRow("a()", "SAME", 1)), TimedComparison(rest)}), false);
  };
  EXPECT_THAT(text_of(""), HasSubstr(": Nothing got worse."));
  EXPECT_THAT(text_of("candidate { state: SIDE_STATE_UNFINISHED }"),
              HasSubstr("The job did not finish"));
  EXPECT_THAT(text_of("kernels { name: 'm' metric {} verdict: VERDICT_NOT_MEASURED }"),
              AllOf(HasSubstr("Nothing that was compared"),
                    HasSubstr("1 result that a side has no value for")));
  EXPECT_THAT(text_of("kernels { name: 'm' metric {} verdict: VERDICT_BROKEN findings { kind: "
                      "'failed_on_both' } }"),
              HasSubstr("The base already fails"));
  EXPECT_THAT(text_of(R"(gpu_time { verdict: VERDICT_INCONCLUSIVE ratio: 1.15 }
                         kernels { name: 'n()' verdict: VERDICT_ADDED })"),
              HasSubstr("all of b +15.0%"));
  EXPECT_THAT(text_of("kernels { name: 'old()' verdict: VERDICT_CHANGED_CODE }"),
              HasSubstr("1 kernel with no estimate of cycles"));
}

TEST(Summary, TheTotalSaysHowManyBenchmarksItLeavesOut) {
  const std::string total = "gpu_time { ratio: 1.5 base_seconds: 2 }";
  const v1::GetReportResponse report = Summarised(
      {TimedComparison(total), TimedComparison(total + "findings { kind: 'other_work' }")});
  EXPECT_THAT(SummariesText(report, false),
              HasSubstr("GPU time 2.00 → 3.00 s (+50.0%), without 1 benchmark"));
}

TEST(Summary, AnArchThatTheBaseLacksTooIsNotDropped) {
  const v1::GetReportResponse report = Summarised({TimedComparison(R"(
      findings { kind: 'dropped_arch' side: '12.4' subject: 'sm_30' }
      findings { kind: 'dropped_arch' side: '12.6' subject: 'sm_30, sm_70' })")});
  EXPECT_THAT(SummariesText(report, false),
              AllOf(HasSubstr("dropped archs     sm_70\n"),
                    HasSubstr("neither side can build the project's own sm_30")));
}

TEST(Summary, ClaimsNoMoreThanWasChecked) {
  const std::string compiled =
      "gpu: '' base { state: SIDE_STATE_COMPILED } candidate { state: SIDE_STATE_COMPILED }";
  const std::map<std::string, std::string> conclusions = {
      {TimedRow("k", "SAME", 1), "Nothing got worse."},
      {"kernels { name: 'k' verdict: VERDICT_SAME ratio: 1 same_code: false }",
       "Nothing that was compared got worse."},
      {TimedRow("k", "INCONCLUSIVE", 1.02), "undecided"},
      {"kernels { name: 'k' verdict: VERDICT_NOT_MEASURED }", "Nothing could be compared."},
      {"base { state: SIDE_STATE_BROKEN }", "The base already fails"},
      {"candidate { state: SIDE_STATE_UNSUPPORTED reason: 'no cufft' }", "unsupported"},
      {"verdict: VERDICT_SLOWER gpu_time { ratio: 1.2 }" + TimedRow("k", "SAME", 1), "slower"},
      {compiled + "kernels { name: 'k' verdict: VERDICT_CHANGED_CODE }", "nothing was timed"},
      {compiled + "kernels { name: 'k' verdict: VERDICT_CHANGED_CODE risk: RISK_HIGH }",
       "Time the kernels at high risk"},
      {compiled + "kernels { name: 'k' verdict: VERDICT_SAME_CODE }", "Nothing was run"}};
  for (const auto& [text, conclusion] : conclusions)
    EXPECT_THAT(Summarised({TimedComparison(text)}).candidates(0).conclusion(),
                HasSubstr(conclusion))
        << text;
}

TEST(Summary, QuotesTheCauseOfAFailedBuildAndNotMakesLastWords) {
  for (const std::string cause : {"nvcc fatal : Unknown option", "sh: 1: python: not found",
                                  "a.o: undefined reference to `f`"}) {
    const v1::GetReportResponse report = Summarised({TimedComparison(
        "candidate { state: SIDE_STATE_BROKEN build_failed: true output: '-- MPI not found\\n" +
        cause + "\\nmake: *** [all] Error 1' }")});
    EXPECT_EQ(report.candidates(0).topics(0).text(), "b: " + cause);
  }
}

TEST(Summary, SaysThatTheBaseOfAFailedBuildWasUnsupported) {
  const v1::GetReportResponse report = Summarised({TimedComparison(R"(
      base { state: SIDE_STATE_UNSUPPORTED reason: '12.4 lacks cufft' }
      candidate { state: SIDE_STATE_BROKEN build_failed: true output: 'error: no' })")});
  EXPECT_THAT(report.candidates(0).conclusion(), HasSubstr("a build fails"));
  EXPECT_THAT(report.candidates(0).topics(),
              testing::Contains(testing::Property(&v1::SummaryTopic::text, "12.4 lacks cufft")));
}

TEST(Summary, ThousandsOfKernelsFitOnOneScreenWithTheHighRiskFirst) {
  std::vector<v1::Comparison> comparisons;
  for (const char* arch : {"sm_80", "sm_86", "sm_90"}) {
    v1::Comparison& comparison = comparisons.emplace_back(TimedComparison(
        "base { state: SIDE_STATE_COMPILED } candidate { state: SIDE_STATE_COMPILED }"));
    comparison.clear_gpu();
    comparison.set_arch(arch);
    for (int i = 0; i < 1000; ++i) {
      v1::KernelComparison& row = *comparison.add_kernels();
      row.set_name(fmt::format(
          "void gemm{}<Tile<128, 128, 8>, RowMajor, ColumnMajor, float, {}>(float*)", i % 50, i));
      row.set_verdict(i % 2 == 0 ? v1::VERDICT_AT_RISK : v1::VERDICT_CHANGED_CODE);
      if (i % 2 == 0) AddFinding(row, FindingKind::kOccupancy, "occupancy 50% → 25%");
      if (i == 949 || i == 999) row.set_risk(v1::RISK_HIGH);
    }
  }
  const v1::GetReportResponse report = Summarised(comparisons);
  const std::string text =
      SummariesText(report, false) + RenderComparisons(report.comparisons(), {});
  EXPECT_LE(std::ranges::count(text, '\n'), 40) << text;
  EXPECT_THAT(FirstLines(text, 3), AllOf(HasSubstr("high risk         2: gemm49<…> ×2"),
                                         HasSubstr("low risk          500: ")));
  EXPECT_THAT(text, AllOf(HasSubstr("<…, 949> for sm_80"), HasSubstr("400 more: occupancy (400)")));
  EXPECT_GT(std::ranges::count(RenderComparisons(report.comparisons(), {.all = true}), '\n'), 3000);
}

TEST(Summary, ACommentLinksToTheJobOnlyIfOthersCanReachIt) {
  v1::GetReportResponse report = Summarised({TimedComparison("")});
  for (const char* host : {"127.0.0.1:7447", "localhost", "[::1]:80", "farm.example.org"}) {
    report.set_url(fmt::format("http://{}/jobs/7", host));
    EXPECT_EQ(ToMarkdown(report).find(host) != std::string::npos, host[0] == 'f') << host;
  }
}

TEST(Summary, TheManualHasEveryTopic) {
  const std::string manual = Must(ReadFile(SourceFile("docs/command-line.md")));
  for (const TopicInfo& info : Topics())
    EXPECT_THAT(manual, HasSubstr(fmt::format("`{}`", info.name)));
}

}  // namespace
}  // namespace warpwatch
