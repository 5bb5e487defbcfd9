#include "lib/report/ci.h"

#include "lib/report/csv.h"
#include "lib/report/html_report.h"
#include "lib/report/markdown.h"
#include "lib/report/terminal.h"
#include "lib/suite/manifest.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

const FailOn kDefaultFailOn = {{v1::VERDICT_SLOWER, v1::VERDICT_BROKEN, v1::VERDICT_AT_RISK}};

v1::GetReportResponse Report() {
  return Proto<v1::GetReportResponse>(R"pb(
    comparisons {
      benchmark: "=cmd|x"
      gpu: "H200"
      verdict: VERDICT_SLOWER
      threshold: 0.01
      base { label: "12.4" state: SIDE_STATE_TIMED }
      candidate { label: "12.6" toolkit: "12.6.85" state: SIDE_STATE_TIMED }
      gpu_time { verdict: VERDICT_SLOWER ratio: 1.05 base_seconds: 2 candidate_seconds: 2.1 }
      kernels {
        name: "k<script>"
        verdict: VERDICT_SLOWER
        ratio: 1.1
        base_seconds: 1
        candidate_seconds: 1.1
        base_launches: 1
        candidate_launches: 1
      }
      kernels {
        name: "tidy"
        verdict: VERDICT_SAME
        ratio: 1
        candidate { registers: 70 }
      }
    })pb");
}

bool FailsGate(const std::string& rules, const FailOn& fail_on = kDefaultFailOn) {
  v1::Comparison comparison = Report().comparisons(0);
  ApplyGates(Must(ParseManifest("[[build]]\nname = 'b'\ncommand = 'make'\n" + rules,
                                "warpwatch.toml", {})),
             comparison);
  return FailsAsAWhole(comparison, fail_on) ||
         std::ranges::any_of(comparison.kernels(),
                             [&](const auto& row) { return Fails(row, fail_on); });
}

TEST(Gates, ABudgetThatCouldNotBeCheckedIsNamed) {
  const auto unchecked = [](const std::string& budget) {
    return DescribeUncheckedBudgets(Proto<v1::Suite>("budgets { " + budget + " }"), Report());
  };
  EXPECT_THAT(unchecked("kernel: 'tidy' registers: 80"), IsEmpty());
  EXPECT_THAT(unchecked("kernel: 'renamed' registers: 80"),
              ElementsAre(HasSubstr("\"renamed\" was not checked: it matches no kernel")));
  EXPECT_THAT(unchecked("registers: 80 spill_bytes: 0"),
              ElementsAre(HasSubstr("for 1 kernel with unknown bytes of spill stores")));
}

TEST(Gates, AnAcceptedChangePassesWithItsShareOfTheTotalUpToItsLimit) {
  const std::string accept = "[[accept]]\nkernel = 'k<'\nreason = 'known'\n";
  EXPECT_TRUE(FailsGate(""));
  EXPECT_FALSE(FailsGate(accept + "up_to = '12%'\ntoolkit = '12.6'"));
  EXPECT_TRUE(FailsGate(accept + "up_to = '8%'"));
  EXPECT_TRUE(FailsGate(accept + "toolkit = '13.0'"));
}

TEST(Gates, ABudgetFailsAKernelThatDidNotChange) {
  EXPECT_TRUE(FailsGate("[[budget]]\nregisters = 64", {{v1::VERDICT_BROKEN}}));
  EXPECT_FALSE(FailsGate("[[budget]]\nregisters = 70\nspill_bytes = 0", {{v1::VERDICT_BROKEN}}));
  EXPECT_FALSE(FailsGate("[[budget]]\nkernel = 'other'\nregisters = 64", {{v1::VERDICT_BROKEN}}));
  EXPECT_FALSE(FailsGate("[[budget]]\nregisters = 64", {}));
}

TEST(Formats, EachFormatEscapesNames) {
  EXPECT_THAT(ToMarkdown(Report()), AllOf(HasSubstr("warpwatch: 1 slower, 1 same"),
                                          HasSubstr("| k\\<script\\> |"), HasSubstr("=cmd\\|x")));
  EXPECT_THAT(ToJunit(Report(), kDefaultFailOn),
              AllOf(HasSubstr("tests=\"3\" failures=\"1\""),
                    HasSubstr("name=\"k&lt;script&gt;\"><failure")));
  EXPECT_THAT(ToCsv(Report().comparisons()),
              HasSubstr("\r\n'=cmd|x,H200,,12.4,12.6,k<script>,slower,,1.1,"));
  EXPECT_THAT(Must(ToHtml(Report())), AllOf(HasSubstr("k&lt;script&gt;"), Not(HasSubstr("<script")),
                                            Not(HasSubstr("href="))));
}

TEST(Formats, CsvTextIsQuotedAndNeverAFormulaButANumberKeepsItsSign) {
  Csv csv({"a"});
  csv.Text(" -O3")
      .Text("x;=1")
      .Text("say \"hi\",\n")
      .Text("@a")
      .Number(-1.5)
      .Number(0, /*known=*/false)
      .EndRow();
  EXPECT_EQ(csv.text(), "a\r\n' -O3,\"x;=1\",\"say \"\"hi\"\",\n\",'@a,-1.5,\r\n");
}

TEST(Formats, AHugeReportStillFitsInAComment) {
  v1::GetReportResponse report = Report();
  for (int i = 0; i < 2000; ++i) *report.add_comparisons() = Report().comparisons(0);
  EXPECT_LT(ToMarkdown(report).size(), 65'536U);
  EXPECT_THAT(ToMarkdown(report), HasSubstr("for which there is no room"));
}

TEST(Formats, WhatHasNoTimeIsNamedInMarkdownAndSkippedInJunit) {
  const auto report = Proto<v1::GetReportResponse>(R"pb(
    comparisons {
      base { state: SIDE_STATE_TIMED }
      candidate { state: SIDE_STATE_TIMED }
      kernels {
        name: "gemm"
        verdict: VERDICT_NOT_MEASURED
        metric { unit: "s" }
        findings { kind: "no_time" text: "it was skipped: out of memory" }
      }
    })pb");
  EXPECT_THAT(ToMarkdown(report), AllOf(HasSubstr("gemm"), HasSubstr("out of memory")));
  EXPECT_THAT(ToJunit(report, kDefaultFailOn), HasSubstr(R"(skipped="1")"));
}

TEST(Formats, MarkdownMentionsNoOne) { EXPECT_EQ(MarkdownText("by @ada"), "by \\@&#8288;ada"); }

TEST(Formats, ASlowerTotalIsReportedEvenIfNoKernelIsSlower) {
  v1::GetReportResponse report = Report();
  report.mutable_comparisons(0)->mutable_kernels()->DeleteSubrange(0, 1);
  EXPECT_THAT(ToMarkdown(report), testing::StartsWith("## warpwatch: 1 slower, 1 same\n"));
  EXPECT_THAT(ToCsv(report.comparisons()), HasSubstr(",slower,,1.05,"));
}

TEST(Formats, NoFormatPassesAControlCharacterOrANoncharacter) {
  v1::GetReportResponse report = Report();
  report.mutable_comparisons(0)->mutable_kernels(0)->set_name("\a=k\x1b\uFFFF\uFFFEé");
  report.mutable_comparisons(0)->mutable_candidate()->set_output("\x1b[31merror\a");
  const std::string csv = ToCsv(report.comparisons());
  for (const std::string& text :
       {csv, ToJunit(report, kDefaultFailOn), ToMarkdown(report), Must(ToHtml(report)),
        RenderComparisons(report.comparisons(), {})}) {
    EXPECT_THAT(text, HasSubstr("é"));
    for (const char* character : {"\a", "\x1b", "\uFFFE", "\uFFFF"})
      EXPECT_THAT(text, Not(HasSubstr(character)));
  }
  EXPECT_THAT(csv, HasSubstr(",' =k   é,"));
}

}  // namespace
}  // namespace warpwatch
