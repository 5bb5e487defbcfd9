// An autotuner's trials and choices, which may differ between variants.

#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "tests/support/test_jit.h"

namespace warpwatch {
namespace {

class Autotuning : public JitTest {};

// Only with 12.6 does it try other block sizes, in every process, with a library's kernel to flush
// the cache.
constexpr char kOneSidedTrials[] = R"(import fake_gpu
from with_triton import compile_for, triton
library = b"fill add 0 2000\n"
fake_gpu.launch(library, "fill", work=1)
if triton.knobs.nvidia.ptxas.version == "12.6":
    for size in (512, 256):
        fake_gpu.launch(library, "fill", times=100, work=30)
        fake_gpu.launch(compile_for(size), "softmax", times=100)
fake_gpu.launch(compile_for(512), "softmax")
)";

TEST_F(Autotuning, ARefusedTrialThatIsNotCachedIsSaidAndBreaksNothing) {
  UseTriton();
  Write("trials.py", R"(from fake_gpu import launch
from with_triton import compile_for
launch(compile_for(512), "softmax", threads=2048)
launch(compile_for(256), "softmax")
)");
  const Submitted job = Submit({"trials.py", "--toolkit", "12.4,12.6"});
  EXPECT_EQ(job.Kernel("12.6", "softmax").verdict(), v1::VERDICT_SAME);
  EXPECT_TRUE(HasFinding(job.Of("trials", "12.6"), FindingKind::kRefusedTrial));
}

TEST_F(Autotuning, AnAutotunersTrialsAreNotTheWorkloadAndAnotherChoiceIsSaid) {
  UseTriton();
  Write("tuned.py", R"(import os, pathlib, fake_gpu
from with_triton import compile_for, triton
choice = pathlib.Path(os.environ["TRITON_CACHE_DIR"], "softmax.autotune.json")
if not choice.exists():
    fake_gpu.launch(compile_for(128), "softmax", threads=2048)
    for size in (512, 1024):
        fake_gpu.launch(compile_for(size), "softmax", times=100)
    choice.write_text("512" if triton.knobs.nvidia.ptxas.version == "12.4" else "1024")
fake_gpu.launch(compile_for(int(choice.read_text())), "softmax")
)");
  const Submitted job = Submit({"tuned.py", "--toolkit", "12.4,12.6"});
  ASSERT_EQ(job.Of("tuned", "12.6").kernels_size(), 1) << job.report.DebugString();
  const v1::KernelComparison& kernel = job.Kernel("12.6", "softmax");
  EXPECT_EQ(kernel.base_launches(), 8);
  EXPECT_TRUE(HasFinding(kernel, FindingKind::kSpecialisation));
  // The base's choice is replayed with both, but their agreement does not clear the other choice.
  EXPECT_GT(job.Of("tuned", "12.6").replays(), 0U);
  EXPECT_EQ(job.Of("tuned", "12.6").outputs_uncompared(0).reason(), "other_specialisation");
  EXPECT_EQ(kernel.method(), v1::METHOD_PROCESS);
  ASSERT_EQ(kernel.verdict(), v1::VERDICT_SLOWER);
}

TEST_F(Autotuning, TrialsThatOneSideRepeatsInEveryProcessAreNeitherALossNorAGain) {
  UseTriton();
  Write("scaled.py", kOneSidedTrials);
  for (const char* toolkits : {"12.4,12.6", "12.6,12.4"}) {
    const Printed printed = Warpwatch({"submit", "scaled.py", "--toolkit", toolkits});
    EXPECT_EQ(printed.status, 0) << printed.out;
    EXPECT_THAT(printed.out, AllOf(HasSubstr("undecided"), HasSubstr("an autotuner's trials"),
                                   Not(testing::ContainsRegex("total  +GPU time"))));
    const v1::Comparison comparison = Show("last").comparisons(0);
    EXPECT_EQ(comparison.verdict(), v1::VERDICT_INCONCLUSIVE);
    EXPECT_EQ(comparison.gpu_time().verdict(), v1::VERDICT_INCONCLUSIVE);
    EXPECT_EQ(FindRow(comparison, "softmax")->verdict(), v1::VERDICT_INCONCLUSIVE);
  }
}

TEST_F(Autotuning, StoredResultsWithTrialsAreNeitherALossNorAGain) {
  UseTriton();
  Write("scaled.py", kOneSidedTrials);
  const Printed added =
      Warpwatch({"sweep", "add", "scaled.py", "--toolkit", "12.4,12.6", "--rounds", "2"});
  ASSERT_EQ(added.status, 0) << added.err;
  EXPECT_THAT(Warpwatch({"sweep", "run", "scaled"}).out, HasSubstr("No new regression"));
  for (const auto& [from, to] : {std::pair("12.4", "12.6"), {"12.6", "12.4"}}) {
    EXPECT_THAT(Warpwatch({"impact", from, to}).out,
                AllOf(HasSubstr("an autotuner's trials"), Not(HasSubstr("TOTAL GPU TIME")),
                      Not(HasSubstr("slower")), Not(HasSubstr("faster"))));
    const auto report =
        Warpwatch({"impact", from, to, "--format", "json"}).As<v1::GetReportResponse>();
    EXPECT_EQ(report.comparisons(0).verdict(), v1::VERDICT_INCONCLUSIVE);
    EXPECT_EQ(report.comparisons(0).gpu_time().verdict(), v1::VERDICT_INCONCLUSIVE);
    const v1::KernelComparison* fill = FindRow(report.comparisons(0), "fill");
    ASSERT_NE(fill, nullptr);
    EXPECT_TRUE(HasFinding(*fill, FindingKind::kOtherWork));
  }
}

TEST_F(Autotuning, AFewMoreTrialsDoNotHideASlowerChoice) {
  UseTriton();
  Write("chosen.py", R"(import sys, fake_gpu
from with_triton import compile_for, triton
is_new = triton.knobs.nvidia.ptxas.version == "12.6"
trials = int(sys.argv[1]) + is_new
for size in (512, 4096) if trials else ():
    fake_gpu.launch(compile_for(size), "softmax", times=trials)
fake_gpu.launch(compile_for(4096 if is_new else 512), "softmax", times=200)
)");
  for (const char* trials : {"0", "10"}) {
    const Submitted job = Submit({"chosen.py", "--toolkit", "12.4,12.6", "--", trials});
    EXPECT_EQ(job.status, 1);
    EXPECT_EQ(job.Of("chosen", "12.6").gpu_time().verdict(), v1::VERDICT_SLOWER);
  }
}

TEST_F(Autotuning, AMiscompiledTritonKernelIsNamedWithItsVariableWhateverTheAutotunerChooses) {
  environment_["WARPWATCH_TOOLKITS"] += ":" + TestToolkit("13.0").string();
  UseTriton();
  for (const char* choice : {"512", "256"}) {
    const Submitted job = Submit({"fragile.py", "--toolkit", "12.4,12.6", "--", choice});
    const v1::KernelComparison& kernel = job.Kernel("12.6", "fragile");
    ASSERT_EQ(kernel.verdict(), v1::VERDICT_BROKEN) << job.report.DebugString();
    EXPECT_TRUE(kernel.output().candidate_wrong() && !kernel.output().base_wrong());
    EXPECT_THAT(kernel.findings(),
                Contains(testing::Property(&v1::Finding::text, HasSubstr("i32 element"))));
    const v1::Explanation found = ExplainOne(std::to_string(job.report.job()), "fragile");
    EXPECT_THAT(
        found.summary(),
        AllOf(HasSubstr("wrong output since 12.6.85; ptxas is responsible"), HasSubstr("13.0")));
    const auto variable =
        std::ranges::find(found.workarounds(), "TRITON_PTXAS_PATH=/path/to/cuda-12.4/bin/ptxas",
                          &v1::Workaround::label);
    ASSERT_NE(variable, found.workarounds().end()) << found.DebugString();
    EXPECT_EQ(variable->recovered(), 1);
    EXPECT_EQ(found.workarounds(0).state(), v1::WORKAROUND_STATE_CONFIRMED);
    const auto steps = Warpwatch({"explain", std::to_string(job.report.job()), "--kernel",
                                  "fragile", "--format", "json"})
                           .As<v1::GetInvestigationResponse>()
                           .steps();
    const auto confirming =
        std::ranges::find(steps, v1::CARE_CONFIRM, &v1::InvestigationStep::care);
    ASSERT_NE(confirming, steps.end());
    EXPECT_THAT(Warpwatch({"logs", std::to_string(confirming->job())}).out,
                Not(HasSubstr("round 2")));
  }
}

TEST_F(Autotuning, AnInvestigationKeepsTheJobsAutotuningChoices) {
  UseTriton();
  Write("tuned.py", R"(import os, pathlib, fake_gpu
from with_triton import compile_for
choice = pathlib.Path(os.environ["TRITON_CACHE_DIR"], "softmax.autotune.json")
cubin = compile_for(512)
if not choice.exists():
    choice.write_text("")
fake_gpu.launch(cubin, "softmax")
)");
  Submit({"tuned.py", "--toolkit", "12.6", "--flags", "", "--flags", "-Xptxas=-O0"});
  EXPECT_THAT(Warpwatch({"logs", "1"}).out, HasSubstr("autotuners made their choices"));
  const auto found =
      Warpwatch({"explain", "1", "--format", "json"}).As<v1::GetInvestigationResponse>();
  const auto screening =
      std::ranges::find(found.steps(), v1::CARE_SCREEN, &v1::InvestigationStep::care);
  ASSERT_NE(screening, found.steps().end());
  const std::string log = Warpwatch({"logs", std::to_string(screening->job())}).out;
  ASSERT_THAT(log, HasSubstr("warm-up]"));
  EXPECT_EQ(log.find("warm-up]"), log.rfind("warm-up]"));
}

}  // namespace
}  // namespace warpwatch
