#include "lib/compare/compiled_files.h"

#include "lib/compare/finding_kinds.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

CompiledFile FileOfLog(const std::string& label, const std::string& log) {
  CompiledFile file{label};
  file.builds = Must(ReadCompiledFile(log, file.facts));
  return file;
}

v1::Comparison DiffOfLogs(const std::string& base, const std::string& candidate) {
  return Must(CompareCompiledFiles(FileOfLog("old", base), FileOfLog("new", candidate)))
      .comparisons(0);
}

Strings FindingTexts(const v1::KernelComparison& row) {
  Strings texts;
  for (const v1::Finding& finding : row.findings()) texts.push_back(finding.text());
  return texts;
}

std::string PtxasFunction(const std::string& name, int stack = 0, int spills = 0) {
  return fmt::format(
      "ptxas info    : Function properties for {0}\n"
      "    {1} bytes stack frame, {2} bytes spill stores, {2} bytes spill loads\n",
      name, stack, spills);
}

std::string PtxasKernel(const std::string& name, const std::string& usage = "32 registers",
                        int stack = 0, const std::string& arch = "sm_90") {
  return fmt::format(
      "ptxas info    : Compiling entry function '{}' for '{}'\n{}ptxas info    : Used {}\n", name,
      arch, PtxasFunction(name, stack), usage);
}

// `tool` is empty for the driver's linker.
std::string LinkedKernel(const std::string& tool, int registers, int stack) {
  return fmt::format(
      "{0}info    : 0 bytes gmem\n{0}info    : Function properties for 'k':\n"
      "{0}info    : used {1} registers, {2} stack, 0 bytes smem, 368 bytes cmem[0], 0 bytes lmem\n",
      tool, registers, stack);
}

const std::string kCallingKernel =
    PtxasKernel("k", "32 registers, 400 bytes cumulative stack size");

TEST(CompiledFiles, AKernelThatMovesToTheOtherFormOfItsArchIsStillCompared) {
  const std::string plain = PtxasKernel("stays") + PtxasKernel("moves");
  const std::string split =
      PtxasKernel("stays") + PtxasKernel("moves", "32 registers", 64, "sm_90a");
  const v1::Comparison forward = DiffOfLogs(plain, split);
  ASSERT_EQ(forward.kernels_size(), 2);
  EXPECT_EQ(forward.kernels(0).name(), "moves");
  EXPECT_EQ(forward.kernels(0).verdict(), v1::VERDICT_AT_RISK);
  EXPECT_THAT(forward.uncompared(), testing::IsEmpty());
  const v1::Comparison back = DiffOfLogs(split, plain);
  EXPECT_EQ(back.kernels_size(), 2);
  EXPECT_FALSE(HasFinding(back, FindingKind::kDroppedArch));

  const v1::Comparison twice = DiffOfLogs(plain, split + PtxasKernel("moves"));
  EXPECT_EQ(twice.kernels(0).verdict(), v1::VERDICT_AT_RISK) << "the driver prefers sm_90a";
  EXPECT_EQ(twice.kernels_size(), 2);
  const std::string special = PtxasKernel("k", "32 registers", 0, "sm_90a");
  EXPECT_FALSE(
      HasFinding(DiffOfLogs(PtxasKernel("k") + special, special), FindingKind::kDroppedArch));
}

TEST(CompiledFiles, ACalleesStackAndSpillsCountWhereverTheLogReportsIt) {
  const std::string callee = PtxasFunction("_Z6BouncePKfi", 400, 620);
  const std::string other = PtxasKernel("other");
  for (const std::string& log :
       {kCallingKernel + callee + other, callee + other + kCallingKernel,
        other + PtxasKernel("k") + callee + LinkedKernel("nvlink ", 32, 400)}) {
    const v1::Comparison comparison = DiffOfLogs(PtxasKernel("k") + other, log);
    EXPECT_EQ(comparison.kernels(0).verdict(), v1::VERDICT_AT_RISK) << log;
    EXPECT_THAT(
        FindingTexts(comparison.kernels(0)),
        ElementsAre(
            "more spills: stores 0 → 620 B, loads 0 → 620 B, with 620 B of stores in Bounce",
            "cumulative stack 0 → 400 B, with 400 B in Bounce"));
    EXPECT_THAT(comparison.kernels(1).findings(), IsEmpty());
  }
}

TEST(CompiledFiles, ACalleeThatSpillsIntoItsCallersFrameIsNamedAndArraysAreNotBlamed) {
  const std::string log = PtxasKernel("k", "32 registers", 96) + PtxasFunction("f", 0, 120);
  EXPECT_THAT(FindingTexts(DiffOfLogs(PtxasKernel("k"), log).kernels(0)),
              ElementsAre(HasSubstr("with 120 B of stores in f"), "stack frame 0 → 96 B"));
}

TEST(CompiledFiles, ACalleeIsNotGuessedAmongSeveralThatFit) {
  const std::string unclear = PtxasFunction("a", 400, 8) + PtxasFunction("b", 400) + kCallingKernel;
  const v1::Comparison comparison = DiffOfLogs(PtxasKernel("k"), unclear);
  ASSERT_EQ(comparison.kernels_size(), 2);
  EXPECT_EQ(comparison.kernels(0).name(), "a [device function]");
  EXPECT_THAT(FindingTexts(comparison.kernels(1)),
              ElementsAre("cumulative stack 0 → 400 B, with 400 B in functions that it calls"));
  const std::string clear = PtxasFunction("a", 400, 8) + kCallingKernel;
  EXPECT_THAT(DiffOfLogs(unclear, clear).kernels(0).findings(), IsEmpty());
}

TEST(CompiledFiles, AFunctionWithoutAKnownCallerGetsARowOnlyIfItGotWorse) {
  const std::string small = PtxasKernel("k") + PtxasFunction("phys", 8, 4);
  const std::string large = PtxasKernel("k") + PtxasFunction("phys", 496, 492);
  const v1::Comparison comparison = DiffOfLogs(small, large);
  EXPECT_EQ(comparison.verdict(), v1::VERDICT_AT_RISK);
  EXPECT_EQ(comparison.kernels(0).name(), "phys [device function]");
  EXPECT_THAT(FindingTexts(comparison.kernels(0)), Contains(HasSubstr("stores 4 → 492 B")));
  EXPECT_THAT(comparison.kernels(1).findings(), IsEmpty());
  EXPECT_EQ(DiffOfLogs(large, large).kernels_size(), 1);
  EXPECT_EQ(DiffOfLogs(LinkedKernel("nvlink ", 32, 0), large).kernels_size(), 1);
}

TEST(CompiledFiles, AFunctionIsComparedForEachArchAndNotHiddenByAWorseOne) {
  const std::string start = "ptxas info    : 0 bytes gmem\n";
  const auto kernel = [](const char* arch) { return PtxasKernel("k", "8 registers", 0, arch); };
  const auto first_row = [](const v1::Comparison& comparison) {
    return fmt::format("{} {} {}", comparison.arch(), comparison.kernels(0).name(),
                       comparison.kernels(0).candidate().spill_store_bytes());
  };
  const std::string on_sm80 = start + PtxasFunction("f", 320, 536);
  const auto beside_kernels = [&](int spills) {
    return on_sm80 + kernel("sm_80") + start + PtxasFunction("f", spills, spills) + kernel("sm_90");
  };
  EXPECT_EQ(first_row(DiffOfLogs(beside_kernels(0), beside_kernels(272))),
            "sm_90 f [device function] 272");
  const auto in_its_own_file = [&](int spills) {
    return on_sm80 + start + PtxasFunction("f", spills, spills) + start + kernel("sm_80") + start +
           kernel("sm_90");
  };
  EXPECT_THAT(first_row(DiffOfLogs(in_its_own_file(0), in_its_own_file(272))),
              testing::EndsWith("f [device function, for an arch that the log does not name] 272"));
}

TEST(CompiledFiles, SpillsThatLackAnUnknownCalleesAreNotShownAsFewer) {
  const std::string clear = PtxasFunction("a", 400, 8) + kCallingKernel;
  const v1::Comparison comparison = DiffOfLogs(clear, PtxasFunction("b", 400) + clear);
  ASSERT_EQ(comparison.kernels_size(), 1);
  EXPECT_EQ(comparison.kernels(0).base().spill_store_bytes(), 8U);
  EXPECT_FALSE(comparison.kernels(0).candidate().has_spill_store_bytes());
}

TEST(CompiledFiles, TheDriversLinkerGivesTheFinalFigures) {
  for (const std::string& before : {std::string(), PtxasKernel("k", "24 registers")}) {
    const v1::KernelComparison row =
        DiffOfLogs(before + LinkedKernel("", 32, 0), before + LinkedKernel("", 96, 160)).kernels(0);
    EXPECT_EQ(row.verdict(), v1::VERDICT_AT_RISK);
    EXPECT_EQ(row.base().registers(), 32U);
    EXPECT_EQ(row.candidate().registers(), 96U);
    EXPECT_EQ(row.candidate().stack_bytes(), 160U);
  }
}

const std::string kSpillingPaste =
    "    312 bytes stack frame, 520 bytes spill stores, 604 bytes spill loads\n"
    "ptxas info    : Used 64 registers, used 1 barriers, 312 bytes cumulative stack size\n";
const std::string kCleanPaste =
    "    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n"
    "ptxas info    : Used 96 registers, used 1 barriers\n";

TEST(CompiledFiles, FiguresWithoutANameAreOneUnnamedKernel) {
  const v1::Comparison comparison = DiffOfLogs(kCleanPaste, kSpillingPaste);
  ASSERT_EQ(comparison.kernels_size(), 1);
  const v1::KernelComparison& row = comparison.kernels(0);
  EXPECT_EQ(row.name(), "unnamed kernel");
  EXPECT_EQ(row.verdict(), v1::VERDICT_AT_RISK);
  EXPECT_EQ(row.base().registers(), 96U);
  EXPECT_EQ(row.candidate().registers(), 64U);
  EXPECT_THAT(FindingTexts(row), ElementsAre("more spills: stores 0 → 520 B, loads 0 → 604 B",
                                             "stack frame 0 → 312 B"));
  EXPECT_EQ(DiffOfLogs(FirstLines(kCleanPaste, 1), FirstLines(kSpillingPaste, 1)).verdict(),
            v1::VERDICT_AT_RISK);
}

TEST(CompiledFiles, UnnamedKernelsArePairedInOrderOrWithTheOtherSidesOnlyKernel) {
  const v1::Comparison two = DiffOfLogs(kCleanPaste + kCleanPaste, kSpillingPaste + kCleanPaste);
  EXPECT_EQ(two.kernels(0).name(), "unnamed kernel [#1]");
  EXPECT_EQ(two.kernels(0).candidate().spill_store_bytes(), 520U);
  EXPECT_EQ(two.kernels(1).verdict(), v1::VERDICT_NOT_MEASURED);
  const v1::Comparison one = DiffOfLogs(PtxasKernel("k"), kSpillingPaste);
  EXPECT_EQ(one.kernels(0).name(), "k");
  EXPECT_EQ(one.verdict(), v1::VERDICT_AT_RISK);
}

TEST(CompiledFiles, KernelsThatCannotBePairedAreCounted) {
  const v1::Comparison comparison =
      DiffOfLogs(PtxasKernel("k") + PtxasKernel("k", "32 registers", 0, "sm_80"),
                 kSpillingPaste + PtxasKernel("k"));
  ASSERT_EQ(comparison.uncompared_size(), 2);
  EXPECT_EQ(comparison.uncompared(0).text(), "only old has for sm_80");
  EXPECT_THAT(comparison.uncompared(0).kernels(), ElementsAre("k"));
  EXPECT_EQ(comparison.uncompared(1).reason(), "unnamed");
}

std::string SpillWarning(const std::string& name, int bytes) {
  return fmt::format(
      "I0000 00:00:1700000000.000001    4242 asm_compiler.cc:100] ptxas warning : Registers are "
      "spilled to local memory in function '{0}', {1} bytes spill stores, {1} bytes spill loads\n",
      name, bytes);
}

TEST(CompiledFiles, AKernelWithoutASpillWarningDoesNotSpill) {
  const v1::Comparison comparison = DiffOfLogs(SpillWarning("dot", 8) + SpillWarning("gone", 4),
                                               SpillWarning("dot", 640) + SpillWarning("sum", 96));
  ASSERT_EQ(comparison.kernels_size(), 3);
  EXPECT_THAT(FindingTexts(comparison.kernels(0)), ElementsAre(HasSubstr("stores 8 → 640 B")));
  EXPECT_THAT(FindingTexts(comparison.kernels(1)), ElementsAre(HasSubstr("stores 0 → 96 B")));
  EXPECT_EQ(comparison.kernels(1).verdict(), v1::VERDICT_AT_RISK);
  EXPECT_THAT(FindingTexts(comparison.kernels(2)), ElementsAre(HasSubstr("fewer spills")));
}

TEST(CompiledFiles, ASpillWarningAddsNoKernelToAFullReport) {
  const std::string log = SpillWarning("f", 8) + PtxasKernel("k") + PtxasFunction("f", 8, 8);
  EXPECT_EQ(DiffOfLogs(log, log).kernels_size(), 1);
}

TEST(CompiledFiles, ABuildThatFailedOrWasCutShortIsBrokenButARemovedKernelIsNot) {
  const std::string whole = PtxasKernel("a") + PtxasKernel("b");
  for (const std::string& end :
       {std::string("b.cu(3): error: expected a \";\"\n"), FirstLines(PtxasKernel("b"), 2)}) {
    const v1::Comparison comparison = DiffOfLogs(whole, PtxasKernel("a") + end);
    EXPECT_EQ(comparison.verdict(), v1::VERDICT_BROKEN) << end;
    EXPECT_TRUE(HasFinding(comparison, FindingKind::kFailedBuild));
    EXPECT_EQ(comparison.kernels(0).name(), "b");
    EXPECT_EQ(comparison.kernels(0).verdict(), v1::VERDICT_BROKEN);
  }
  EXPECT_EQ(DiffOfLogs(whole, PtxasKernel("a")).verdict(), v1::VERDICT_REMOVED);
}

TEST(CompiledFiles, AFailedCiJobIsAFailedBuildOnlyIfKernelsAreMissing) {
  const std::string failed = "##[error]Process completed with exit code 1.\n";
  const std::string sm90 = PtxasKernel("a") + PtxasKernel("b");
  const std::string whole = sm90 + PtxasKernel("a", "32 registers", 0, "sm_80");
  EXPECT_EQ(DiffOfLogs(whole + failed, whole + failed).verdict(), v1::VERDICT_NOT_MEASURED);
  EXPECT_EQ(DiffOfLogs(whole, sm90 + failed).verdict(), v1::VERDICT_BROKEN);
  EXPECT_EQ(DiffOfLogs(sm90, PtxasKernel("a") + failed).verdict(), v1::VERDICT_BROKEN);
}

TEST(CompiledFiles, MoreBarriersCanCostOccupancyButAnUnknownCountCannot) {
  const std::string many = PtxasKernel("k", "32 registers, used 16 barriers");
  EXPECT_THAT(
      FindingTexts(DiffOfLogs(PtxasKernel("k", "32 registers, used 1 barriers"), many).kernels(0)),
      ElementsAre(HasSubstr("100% → 50% in blocks of 256, limited by barriers")));
  EXPECT_THAT(DiffOfLogs(PtxasKernel("k"), many).kernels(0).findings(), IsEmpty());
}

TEST(CompiledFiles, ANoteIsNotNewIfTheBaseCouldNotHaveShownIt) {
  const std::string noted =
      "ptxas info    : (C7508) Potential Performance Loss: 'setmaxnreg' ignored.\n" +
      PtxasKernel("k");
  EXPECT_EQ(DiffOfLogs(PtxasKernel("k"), noted).verdict(), v1::VERDICT_AT_RISK);
  EXPECT_THAT(DiffOfLogs(LinkedKernel("nvlink ", 32, 0), noted).kernels(0).findings(), IsEmpty());
}

}  // namespace
}  // namespace warpwatch
