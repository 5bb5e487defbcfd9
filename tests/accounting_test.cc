// Every kernel and every variant is accounted for, in every format.
#include <re2/re2.h>

#include "client/job/outcome.h"
#include "lib/codegen/kernel_name.h"
#include "lib/compare/compare.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/kernel_match.h"
#include "lib/compare/obstacles.h"
#include "lib/compare/selection.h"
#include "lib/compare/uncompared.h"
#include "lib/compare/verdict.h"
#include "lib/report/ci.h"
#include "lib/report/csv.h"
#include "lib/report/digest.h"
#include "lib/report/headline.h"
#include "lib/report/html_report.h"
#include "lib/report/json.h"
#include "lib/report/terminal.h"
#include "server/jobs/report.h"
#include "tests/support/property.h"
#include "tests/support/test_farm.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {
namespace {

// Overloads and instances of templates, which may be taken for one another's new signatures.
const Strings kMangledNames = {"_Z1ai", "_Z1al", "_Z1bILi1EEvi", "_Z1bILi2EEvi", "_Z1bILi2EEvl",
                               "c",     "d"};

bool OneIn(int cases) { return *rc::gen::resize(100, rc::gen::inRange(0, cases)) == 0; }

// One side of a comparison, on which anything may have happened to each kernel.
struct RandomSide {
  RandomSide(std::uint32_t index, bool timed, v1::RunResult& run) {
    variant.set_toolkit(std::to_string(index));
    evidence = {
        .build = &build, .run = timed ? &run : nullptr, .index = index, .variant = &variant};
    evidence.side.set_label(variant.toolkit());
    evidence.side.set_state(timed ? v1::SIDE_STATE_TIMED : v1::SIDE_STATE_COMPILED);
    if (OneIn(6)) {
      evidence.side.set_state(*rc::gen::element(v1::SIDE_STATE_BROKEN, v1::SIDE_STATE_UNSUPPORTED,
                                                v1::SIDE_STATE_ABORTED, v1::SIDE_STATE_UNFINISHED));
    }
    for (const std::string& mangled : kMangledNames) MaybeCompile(mangled);
    if (timed) MaybeLaunch(run);
  }

  void MaybeCompile(const std::string& mangled) {
    if (OneIn(2)) return;
    kernels.insert(ReadableName(mangled));
    if (OneIn(5)) {
      *build.add_left_out() =
          MakeUncompared(UncomparedReason::kNotInOutputs, {ReadableName(mangled)});
      return;
    }
    v1::CompiledKernel& kernel = *build.add_kernels();
    kernel.set_mangled_name(mangled);
    if (!OneIn(4)) kernel.mutable_resources()->set_stack_bytes(OneIn(3) ? 8 : 0);
    if (OneIn(2)) kernel.set_code_digest("digest");
  }

  void MaybeLaunch(v1::RunResult& run) {
    constexpr int kKeptProcesses = 6;
    v1::VariantRun& outcome = *run.add_variants();
    outcome.set_index(evidence.index);
    v1::ProcessRecord kept;
    v1::ProcessRecord discarded;
    for (int i = 0; i < run.kernel_names_size(); ++i) {
      if (!OneIn(3)) continue;
      kernels.insert(ReadableName(run.kernel_names(i)));
      if (evidence.side.state() == v1::SIDE_STATE_BROKEN && OneIn(2)) {
        outcome.add_rejected_launches()->set_mangled_name(run.kernel_names(i));
        continue;
      }
      v1::Sample& sample = *(OneIn(5) ? discarded : kept).add_samples();
      sample = Proto<v1::Sample>("shape { grid: 1 block: 32 } count: 1 sum_ns: 1e6 median_ns: 1e6");
      sample.set_kernel(i);
    }
    kept.set_variant(evidence.index);
    discarded.set_variant(evidence.index);
    discarded.set_discard_reason("throttled");
    *run.add_processes() = discarded;
    for (int i = 0; i < kKeptProcesses; ++i) *run.add_processes() = kept;
  }

  v1::Variant variant;
  v1::BuildResult build;
  Evidence evidence;
  // All that it compiled or launched.
  std::set<std::string> kernels;
};

// The sum of the numbers in a headline's counts of verdicts and of kernels.
int KernelsInHeadline(const std::string& headline) {
  int sum = 0;
  re2::StringPiece rest(headline);
  std::string noun;
  for (int number = 0; RE2::FindAndConsume(&rest, R"((\d+) (\w+))", &number, &noun);) {
    if (!noun.starts_with("comparison")) sum += number;
  }
  return sum;
}

std::string OnOneLine(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return text;
}

TEST(Accounting, EachKernelIsComparedOrElseCountedOnceInEveryHeadline) {
  std::set<std::string> reasons_seen;
  ExpectAlways([&] {
    const bool timed = !OneIn(3);
    const bool has_candidate = !OneIn(8);
    v1::RunResult run;
    run.mutable_kernel_names()->Assign(kMangledNames.begin(), kMangledNames.end());
    const RandomSide base(0, timed, run);
    const RandomSide candidate(1, timed, run);
    v1::RunSpec spec;
    if (OneIn(3)) spec.mutable_benchmark()->add_exclude_kernels("d");
    v1::GetReportResponse report;
    v1::Comparison& comparison = *report.add_comparisons();
    comparison = Compare(base.evidence, has_candidate ? &candidate.evidence : nullptr, spec);

    std::set<std::string> expected = base.kernels;
    if (has_candidate) expected.insert(candidate.kernels.begin(), candidate.kernels.end());
    std::multiset<std::string> counted;
    for (const v1::Uncompared& group : comparison.uncompared()) {
      counted.insert(group.kernels().begin(), group.kernels().end());
      reasons_seen.insert(group.reason());
    }
    for (const v1::KernelComparison& row : comparison.kernels()) {
      const bool has_equal_figures = !timed && row.base().has_stack_bytes() &&
                                     row.candidate().has_stack_bytes() &&
                                     Works(comparison.base()) && Works(comparison.candidate());
      const bool concludes_nothing =
          row.verdict() == v1::VERDICT_UNSPECIFIED || row.verdict() == v1::VERDICT_UNSUPPORTED ||
          (row.verdict() == v1::VERDICT_NOT_MEASURED && !has_equal_figures);
      if (!concludes_nothing) counted.insert(row.name());
    }
    const std::set<std::string> distinct(counted.begin(), counted.end());
    RC_ASSERT(distinct.size() == counted.size());
    // A kernel whose signature changed is counted once, under the candidate's name.
    const Evidence nothing;
    const KernelMatch match(base.evidence, has_candidate ? candidate.evidence : nothing,
                            spec.benchmark());
    for (const std::string& name : distinct) {
      if (match.BaseNameOf(name) != name) expected.erase(match.BaseNameOf(name));
    }
    RC_ASSERT(distinct == expected);

    const std::string headline = HeadlineOf(report.comparisons());
    const bool counts_the_whole = comparison.kernels().empty() || IsWorseOnlyAsAWhole(comparison) ||
                                  IsBrokenWithoutVerdict(comparison);
    RC_ASSERT(KernelsInHeadline(headline) == std::ssize(counted) + (counts_the_whole ? 1 : 0));
    RC_ASSERT(OnOneLine(RenderComparisons(report.comparisons(), {})).find(" In all: " + headline) !=
              std::string::npos);
    RC_ASSERT(ToMarkdown(report).starts_with("## warpwatch: " + headline + "\n"));
    RC_ASSERT(Must(ToHtml(report)).find(Html(headline).text()) != std::string::npos);

    // Counting changes neither the exit status nor the number of rows and test cases.
    v1::GetReportResponse uncounted = report;
    uncounted.mutable_comparisons(0)->clear_uncompared();
    const FailOn fail_on = Must(ParseFailOn({}));
    RC_ASSERT(OutcomeOf(report, fail_on).status == OutcomeOf(uncounted, fail_on).status);
    RC_ASSERT(Split(ToCsv(report.comparisons()), "\n").size() ==
              Split(ToCsv(uncounted.comparisons()), "\n").size());
    RC_ASSERT(FirstLines(ToJunit(report, fail_on), 3) ==
              FirstLines(ToJunit(uncounted, fail_on), 3));
  });
  EXPECT_THAT(reasons_seen, ElementsAre("broken_side", "excluded", "no_common_figure", "no_effect",
                                        "not_in_outputs", "not_launched", "one_variant",
                                        "unfinished", "unsupported", "untimed"));
}

TEST(Accounting, EachObstacleToReplayIsInTheManual) {
  const std::string manual = Must(ReadFile(SourceFile("docs/replay.md")));
  for (const ObstacleInfo& info : kObstacles)
    EXPECT_THAT(manual, HasSubstr(fmt::format("| `{}` |", info.name)));
}

TEST(Accounting, EachReasonHasOneRowAndIsInTheManual) {
  const std::string manual = Must(ReadFile(SourceFile("docs/command-line.md")));
  int position = 0;
  for (const UncomparedReasonInfo& info : UncomparedReasons()) {
    EXPECT_EQ(static_cast<int>(info.reason), position++) << info.name;
    EXPECT_NE(manual.find(fmt::format("| `{}` |", info.name)), std::string::npos) << info.name;
  }
}

// A report in which the candidate's build has these fields. Both builds have the kernel "k".
v1::GetReportResponse ReportOfBuild(const std::string& fields) {
  const std::string kernel = "kernels { mangled_name: 'k' code_digest: 'a' } ";
  const auto base = Proto<v1::BuildResult>(kernel);
  const auto candidate = Proto<v1::BuildResult>(kernel + fields);
  const auto side = Proto<v1::Side>("state: SIDE_STATE_COMPILED");
  const Evidence second{.side = side, .build = &candidate};
  v1::GetReportResponse report;
  *report.add_comparisons() = Compare({.side = side, .build = &base}, &second, {});
  return report;
}

TEST(Accounting, WhatABuildReportsOfItselfIsInEveryFormat) {
  const v1::GetReportResponse report = ReportOfBuild(R"pb(
    findings { kind: "dropped_arch" text: "13.0 cannot build compute 70" }
    left_out { reason: "a_later_reason" text: "only tests use" kernels: "probe(int)" }
    calls { replaced: "-arch=all" })pb");
  const FailOn fail_on = Must(ParseFailOn({}));
  for (const std::string& text :
       {RenderComparisons(report.comparisons(), {}), ToMarkdown(report), Must(ToHtml(report)),
        ToCsv(report.comparisons()), ToJunit(report, fail_on), ToJson(report)}) {
    EXPECT_THAT(text, AllOf(HasSubstr("13.0 cannot build compute 70"), HasSubstr("only tests use"),
                            HasSubstr("probe"), HasSubstr("without its own -arch=all")));
  }
  EXPECT_EQ(HeadlineOf(report.comparisons()),
            "1 same code; not compared: 1 kernel that only tests use; 1 comparison in which a "
            "side lacks an arch of the project");
  EXPECT_EQ(OutcomeOf(report, fail_on).status, 0);

  v1::GetReportResponse selected = report;
  EXPECT_EQ(ErrorOf(KeepKernels("prob", "job 1", selected)),
            "job 1 did not compare probe, a kernel that only tests use");
}

TEST(Accounting, AnAddedKernelShowsItsNameAndFiguresInMarkdown) {
  EXPECT_THAT(ToMarkdown(ReportOfBuild("kernels { mangled_name: 'fresh' resources { registers: 255 "
                                       "stack_bytes: 400 spill_store_bytes: 620 } }")),
              HasSubstr("| added | fresh | 400 | 620 | 255 |"));
}

TEST(Accounting, AReportThatAnEarlierReleaseArchivedIsCountedOnce) {
  StoredJob job;
  job.archived = Proto<v1::GetReportResponse>(R"pb(
    comparisons {
      base { state: SIDE_STATE_TIMED }
      candidate { state: SIDE_STATE_TIMED }
      gpu_time { verdict: VERDICT_SAME }
      kernels { name: "walk" verdict: VERDICT_SAME }
      kernels { name: "unused" verdict: VERDICT_NOT_MEASURED }
    })pb");
  EXPECT_EQ(HeadlineOf(job.archived->comparisons()), "1 same, 1 not measured");
  for (int archiving = 0; archiving < 2; ++archiving) {
    job.archived = MakeReport(job, {}, /*with_samples=*/false);
    EXPECT_EQ(HeadlineOf(job.archived->comparisons()),
              "1 same; not compared: 1 kernel that the program never launched");
  }
}

class Accounted : public FarmTest {
 protected:
  // Makes "before.cu" or "after.cu" the source of the suite "s". Its build makes only a fatbin,
  // which is quick.
  void WriteSolver(const std::string& version) const {
    Write("s/k.cu", Must(ReadFile(SourceFile("tests/fixtures/signature/" + version + ".cu"))));
    Write("s/warpwatch.toml",
          "name = 's'\n[[build]]\nname = 'k'\ncommand = 'nvcc -fatbin k.cu'\noutputs = 'k.fatbin'");
  }
};

TEST_F(Accounted, AKernelThatGainsAParameterFailsTheGate) {
  const std::string commit = "git add . && git -c user.name=a -c user.email=a@b commit -qm m";
  WriteSolver("before");
  ASSERT_EQ(Shell("cd s && git init -q && " + commit).status, 0);
  WriteSolver("after");
  ASSERT_EQ(Shell("cd s && " + commit).status, 0);
  const Printed printed = Warpwatch(
      {"submit", "s", "--toolkit", "12.6", "--rev", "HEAD~1,HEAD", "--format", "markdown"});
  EXPECT_EQ(printed.status, 1);
  EXPECT_THAT(printed.out,
              AllOf(HasSubstr("## warpwatch: 1 at risk\n"), HasSubstr("| high risk | solve |"),
                    HasSubstr(" → 255 |"), HasSubstr("signature solve(")));
}

TEST_F(Accounted, ASweepRaisesARegressionAcrossANewSignatureAndArch) {
  for (const auto& [version, arch] : {std::pair("before", "sm_90"), std::pair("after", "sm_90a")}) {
    WriteSolver(version);
    ASSERT_EQ(Warpwatch({"sweep", "add", "s", "--toolkit", "12.6", "--arch", arch, "--no-run",
                         "--budget", "0", "--replace"})
                  .status,
              0);
    ASSERT_EQ(Warpwatch({"sweep", "run", "s"}).status, 0);
  }
  EXPECT_THAT(OnOneLine(Warpwatch({"regressions", "1"}).out),
              AllOf(HasSubstr("solve "), HasSubstr("arch sm_90 → sm_90a"), HasSubstr("Confirmed")));
  const auto history = Warpwatch({"history", "s", "--format", "json"}).As<v1::GetHistoryResponse>();
  ASSERT_EQ(history.series_size(), 1);
  EXPECT_EQ(history.series(0).name(), "solve(float*, int, float)");
  EXPECT_EQ(history.series(0).points_size(), 2);
}

TEST_F(Accounted, AScriptBesideADummyBuildGetsNoVerdictInAJobOrASweep) {
  AddGpuWorker("gpu");
  Write("s/dummy.cu", "__global__ void dummy() {}");
  Write("s/warpwatch.toml", R"(name = 's'
    [[build]]
    name = 'dummy'
    command = 'nvcc -fatbin dummy.cu'
    outputs = 'dummy.fatbin'
    [[benchmark]]
    name = 'script'
    command = 'echo recording 12.6-plain')");
  const Printed printed = Warpwatch({"submit", "s", "--toolkit", "12.4,12.6", "--rounds", "2"});
  EXPECT_EQ(printed.status, 3);
  EXPECT_THAT(OnOneLine(printed.out),
              AllOf(HasSubstr("In all: not compared: 4 kernels that the variant did not reach"),
                    HasSubstr("with 12.6, --toolkit had no effect"), Not(HasSubstr("same"))));
  Warpwatch({"sweep", "add", "s", "--toolkit", "12.4,12.6", "--rounds", "1"});
  EXPECT_THAT(OnOneLine(Warpwatch({"sweep", "run", "s"}).out),
              AllOf(HasSubstr("covered 1 of 2"), HasSubstr("--toolkit had no effect")));
}

}  // namespace
}  // namespace warpwatch
