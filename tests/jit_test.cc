// Programs that compile as they run, and their environments.

#include "lib/compare/finding_kinds.h"
#include "tests/support/test_jit.h"

namespace warpwatch {
namespace {

class Jit : public JitTest {};

TEST_F(Jit, TritonGetsTheVariantsPtxasAndItsSpecialisationsAreToldApart) {
  UseTriton();
  const Submitted job = Submit({"with_triton.py", "--toolkit", "12.4,12.6"});
  EXPECT_EQ(job.status, 0) << job.report.DebugString();
  const v1::KernelComparison& large = job.Kernel("12.6", "softmax");
  const v1::KernelComparison& small = job.Kernel("12.6", "softmax #2");
  for (const v1::KernelComparison* kernel : {&large, &small}) {
    EXPECT_EQ(kernel->origin(), v1::CODE_ORIGIN_TRITON);
    EXPECT_EQ(kernel->method(), v1::METHOD_LAUNCH);
    EXPECT_EQ(kernel->output().state(), v1::OUTPUT_STATE_IDENTICAL);
    EXPECT_TRUE(kernel->candidate().has_spill_store_bytes());
    EXPECT_EQ(kernel->base_launches(), 8);
  }
  const auto samples =
      Warpwatch({"show", "1", "--format", "json", "--samples"}).As<v1::GetReportResponse>();
  EXPECT_THAT(samples.runs(0).result().variants(0).loaded_kernels(0).element_types(),
              ElementsAre("f32", "f32"));
  EXPECT_GT(large.base().registers(), small.base().registers());
  EXPECT_GT(job.Of("with_triton", "12.6").candidate().jit_seconds(), 0);
  EXPECT_THAT(Warpwatch({"show", "1"}).out,
              AllOf(HasSubstr("compiling at run time"), Not(HasSubstr("builds compiled"))));
}

TEST_F(Jit, ATritonKernelIsExplainedInTritonsTermsAndBundled) {
  UseTriton();
  const Submitted job =
      Submit({"with_triton.py", "--toolkit", "12.6", "--flags", "", "--flags", "-Xptxas=-O0"});
  EXPECT_EQ(job.Kernel("-Xptxas=-O0", "softmax #2").verdict(), v1::VERDICT_SLOWER);
  const v1::Explanation found = ExplainOne("1", "#2");
  EXPECT_EQ(found.axis(), "flags");
  EXPECT_EQ(found.code_size(), 2);
  const auto variable =
      std::ranges::find(found.workarounds(), "PTXAS_OPTIONS=-O2", &v1::Workaround::label);
  ASSERT_NE(variable, found.workarounds().end());
  EXPECT_GT(variable->recovered(), 0.9);
  const Printed bundled = Shell(
      "warpwatch bundle 1 --kernel '#2' -o b.tar.gz && tar xf b.tar.gz && "
      "cat */settings.sh */candidate/module.ptx");
  EXPECT_THAT(bundled.out,
              AllOf(HasSubstr("ptxas_options[candidate]=-O0"), HasSubstr(".entry softmax")))
      << bundled.err;
  EXPECT_THAT(Warpwatch({"explain", "1", "--no-run"}).err, HasSubstr("only on a GPU"));
  EXPECT_EQ(Submit({"with_triton.py", "--toolkit", "12.6", "--flags", "", "--flags", "-DX"}).status,
            3);
}

TEST_F(Jit, SpecialisationsInAGraphAreStillTheVariants) {
  UseTriton();
  Write("graph.py", R"(from fake_gpu import cuda, launch
from with_triton import compile_for
cuda.cuStreamBeginCapture_v2(None, 0)
launch(compile_for(256), "softmax", threads=64)
launch(compile_for(512), "softmax")
launch(compile_for(4096), "softmax")
cuda.cuStreamEndCapture(None, None)
cuda.cuGraphLaunch(None, None)
)");
  const Submitted job =
      Submit({"graph.py", "--toolkit", "12.6", "--flags", "", "--flags", "-Xptxas=-O0"});
  const v1::KernelComparison& told_apart = job.Kernel("-Xptxas=-O0", "softmax");
  EXPECT_EQ(told_apart.base_launches(), 8);
  EXPECT_TRUE(told_apart.has_same_code());
  const v1::KernelComparison& both = job.Kernel("-Xptxas=-O0", "softmax #2");
  EXPECT_EQ(both.base_launches(), 16);
  EXPECT_EQ(both.verdict(), v1::VERDICT_SLOWER);
}

TEST_F(Jit, NvrtcIsReplacedEvenWhereItIsLoadedByItsPath) {
  const Submitted job =
      Submit({"with_nvrtc.py", "--toolkit", "12.4,12.6", "--", LibrariesOf("12.6")});
  const v1::KernelComparison& kernel = job.Kernel("12.6", "scale");
  EXPECT_EQ(kernel.origin(), v1::CODE_ORIGIN_NVRTC);
  EXPECT_EQ(kernel.verdict(), v1::VERDICT_SLOWER);
  EXPECT_EQ(kernel.method(), v1::METHOD_LAUNCH);
  EXPECT_THAT(ExplainOne("1", "scale").stages(), ElementsAre(v1::STAGE_LIBRARY));

  const Submitted unreached = Submit(
      {"with_nvrtc.py", "--toolkit", "12.6", "--ptxas", "12.4,12.6", "--", LibrariesOf("12.6")});
  EXPECT_EQ(unreached.status, 3);
}

TEST_F(Jit, ACppProgramsNvrtcKernelsAreKnownAsWellAsItsOwn) {
  const Submitted job = Submit({"with_nvrtc.cu", "--toolkit", "12.4,12.6"});
  const v1::KernelComparison& kernel = job.Kernel("12.6", "scale");
  EXPECT_EQ(kernel.origin(), v1::CODE_ORIGIN_NVRTC) << job.report.DebugString();
  EXPECT_EQ(kernel.verdict(), v1::VERDICT_SLOWER);
  EXPECT_GT(kernel.candidate().code_bytes(), kernel.base().code_bytes());

  const Submitted unreached =
      Submit({"with_nvrtc.cu", "--toolkit", "12.6", "--flags", "", "--flags", "-Xptxas=-O0"});
  EXPECT_EQ(unreached.Kernel("-Xptxas=-O0", "scale").verdict(), v1::VERDICT_NOT_MEASURED);
  EXPECT_EQ(unreached.status, 3);
}

TEST_F(Jit, AToolkitThatSuppliesNothingIsUnsupportedAndTheOthersAreStillCompared) {
  environment_["WARPWATCH_TOOLKITS"] += ":" + TestToolkit("13.0").string();
  const Submitted job =
      Submit({"with_nvrtc.py", "--toolkit", "13.0,12.4,12.6", "--", LibrariesOf("12.4")});
  const v1::Side& base = job.Of("with_nvrtc", "12.4").base();
  EXPECT_EQ(base.state(), v1::SIDE_STATE_UNSUPPORTED);
  EXPECT_THAT(base.reason(), HasSubstr("loads NVRTC 12, which only a toolkit of that major"));
  EXPECT_EQ(job.report.comparisons(0).base().label(), "12.4");
  EXPECT_EQ(job.report.comparisons(0).verdict(), v1::VERDICT_SLOWER);
}

TEST_F(Jit, AnNvrtcThatCannotBeReplacedIsSaidUnlessEveryKernelIsTritons) {
  environment_["WARPWATCH_TOOLKITS"] += ":" + TestToolkit("13.0").string();
  UseTriton();
  Write("idle.py", R"(import ctypes, sys, fake_gpu
from with_triton import compile_for
ctypes.CDLL(sys.argv[1] + "/libnvrtc.so.12")
fake_gpu.launch(compile_for(512), "softmax")
)");
  Write("busy.py", "import idle, with_nvrtc\n");
  for (const std::string script : {"idle", "busy"}) {
    const Submitted job =
        Submit({script + ".py", "--toolkit", "12.6,13.0", "--", LibrariesOf("12.4")});
    EXPECT_EQ(HasFinding(job.Of(script, "13.0"), FindingKind::kOwnCompiler), script == "busy")
        << job.report.DebugString();
  }
}

TEST_F(Jit, AKernelFromElsewhereIsNeverBlamedOrCountedAsChecked) {
  Write("wheel.cu", "extern \"C\" __global__ void wheel(int* x) { *x = 1; }");
  // It has the very version of one variant, which proves nothing.
  ASSERT_EQ(Shell(ShellJoin({TestToolkit("12.6") / "bin/nvcc", "-ccbin", TestHostCompiler(),
                             "-cubin", "-arch=sm_90", "wheel.cu"}))
                .status,
            0);
  Write("only.py",
        "import sys, fake_gpu\nfake_gpu.launch(open(sys.argv[-1], 'rb').read(), 'wheel')\n");
  const Printed only =
      Warpwatch({"submit", "only.py", "--toolkit", "12.4,12.6", "--", "wheel.cubin"});
  EXPECT_EQ(only.status, 3);
  EXPECT_THAT(only.out, HasSubstr("none of the kernels that it launched came"));
  EXPECT_THAT(Warpwatch({"explain", "1"}).out,
              AllOf(HasSubstr("no regression to explain"), HasSubstr("A part is unsupported")));

  Write("both.py", "import only, with_nvrtc\n");
  const Submitted both =
      Submit({"both.py", "--toolkit", "12.4,12.6", "--", LibrariesOf("12.4"), "wheel.cubin"});
  EXPECT_EQ(both.Kernel("12.6", "wheel").verdict(), v1::VERDICT_NOT_MEASURED);
  EXPECT_EQ(both.Kernel("12.6", "scale").verdict(), v1::VERDICT_SLOWER);
  EXPECT_THAT(Warpwatch({"show", "2"}).out,
              HasSubstr("not compared: 1 kernel that the variant did not reach (wheel)"));
}

TEST_F(Jit, APrebuiltProgramWithAddressSanitizerStarts) {
  Write("s/a.cc", "int main() {}");
  Write("s/warpwatch.toml",
        "[[benchmark]]\nname = 'b'\ncommand = './a'\nenvironment.ASAN_OPTIONS = 'detect_leaks=0'");
  ASSERT_EQ(Shell("g++ -fsanitize=address s/a.cc -o s/a").status, 0);
  EXPECT_EQ(Submit({"s", "--rounds", "1"}).report.comparisons(0).base().state(),
            v1::SIDE_STATE_TIMED);
}

TEST_F(Jit, AProgramKeepsItsOwnLibraryIfTheToolkitsIsTooOldForIt) {
  Write("picky.py", R"(import ctypes, os, sys
if os.path.exists(os.environ["WARPWATCH_LIBRARIES"] + "/libnvJitLink.so.12"):
    sys.exit("ImportError: libcusparse.so.12: undefined symbol: __nvJitLinkCreate_12_8")
import with_nvrtc
)");
  const Submitted job = Submit({"picky.py", "--toolkit", "12.4,12.6", "--", LibrariesOf("12.4")});
  EXPECT_TRUE(HasFinding(job.Of("picky", "12.6"), FindingKind::kOwnCompiler));
  EXPECT_EQ(job.Kernel("12.6", "scale").verdict(), v1::VERDICT_SLOWER);
}

TEST_F(Jit, AChildThatLeavesByExitLosesNothingAndAFailureDoesNotEndTracing) {
  Write("child.py", R"(import os, sys
if "12.6" in os.popen("ptxas --version").read() and len(sys.argv) > 2:
    import fake_gpu
    sys.exit("no good")
if (child := os.fork()) == 0:
    import with_nvrtc
    os._exit(0)
os.waitpid(child, 0)
)");
  const Submitted job = Submit({"child.py", "--toolkit", "12.4,12.6", "--", LibrariesOf("12.4")});
  EXPECT_EQ(job.Kernel("12.6", "scale").candidate_launches(), 8);
  const Submitted failed =
      Submit({"child.py", "--toolkit", "12.4,12.6", "--", LibrariesOf("12.4"), "fail"});
  const v1::Comparison& comparison = failed.Of("child", "12.6");
  EXPECT_EQ(comparison.verdict(), v1::VERDICT_BROKEN);
  EXPECT_FALSE(HasFinding(comparison, FindingKind::kUntraced));
}

class JitEnvironments : public Jit {
 protected:
  // Its package "rtc" says where NVRTC is.
  void MakeEnvironment(const std::string& name, const std::string& toolkit) const {
    const Printed made = Shell(
        fmt::format("/usr/bin/python3 -m venv --without-pip {0} && cd {0}/lib/*/site-packages && "
                    "echo \"FOLDER = '{1}'\" > rtc.py && mkdir rtc-{2}.dist-info && "
                    "printf 'Name: rtc\\nVersion: {2}\\n' > rtc-{2}.dist-info/METADATA",
                    name, LibrariesOf(toolkit), toolkit));
    ASSERT_EQ(made.status, 0) << made.err;
  }

  void SetUp() override {
    MakeEnvironment("old/venv", "12.4");
    MakeEnvironment("new/venv", "12.6");
    Write("app.py", "import sys, rtc\nsys.argv[1:] = [rtc.FOLDER]\nimport with_nvrtc\n");
  }
};

TEST_F(JitEnvironments, AreComparedAndExplained) {
  const Submitted job = Submit({"app.py", "--environment", "old/venv,new/venv"});
  EXPECT_EQ(job.Kernel("new/venv", "scale").verdict(), v1::VERDICT_SLOWER)
      << job.report.DebugString();
  const v1::Difference& packages = job.Of("app", "new/venv").differences(1);
  EXPECT_EQ(packages.from() + " to " + packages.to(), "rtc 12.4 to rtc 12.6");
  const v1::Explanation found = ExplainOne("1", "scale");
  EXPECT_EQ(found.axis(), "environment");
  EXPECT_THAT(found.summary(), HasSubstr("the environment is responsible"));
  EXPECT_EQ(Shell("find . -name __pycache__ -not -path './home/*' | grep .").status, 1);

  Write("s/fake_gpu.py", Must(ReadFile(folder_.path() / "fake_gpu.py")));
  Write("s/warpwatch.toml", "[[benchmark]]\nname = 'b'\ncommand = '/usr/bin/python3 fake_gpu.py'");
  const Submitted outside = Submit({"s", "--environment", "old/venv,new/venv"});
  EXPECT_EQ(outside.status, 3);
  EXPECT_THAT(outside.Of("b", "new/venv").candidate().reason(),
              HasSubstr("ran /usr/bin/python3, which is not in the environment"));

  const Printed unknown = Warpwatch({"submit", "app.py", "--environment", "old/venv,nwe"});
  EXPECT_EQ(unknown.status, 2);
  EXPECT_THAT(unknown.err, HasSubstr("no worker offers an environment of that name"));
  EXPECT_THAT(Warpwatch({"submit", "app.py", "--environment", "old/"}).err,
              HasSubstr("has no bin/python"));
}

TEST_F(JitEnvironments, OneIsMadeOnceFromAFile) {
  // It stands in for uv, and takes the toolkit from the requirements.
  const fs::path uv = Write("tools/uv", fmt::format(R"sh(#!/bin/sh
case $1 in
  venv) /usr/bin/python3 -m venv --without-pip "$3" ;;
  pip) echo making; version=$(sed -n 's/^rtc==//p' "$7"); [ -n "$version" ] || {{ echo no such package; exit 1; }}
    cd "$5"/lib/*/site-packages && echo "FOLDER = '{}/$version/lib'" > rtc.py ;;
esac)sh",
                                                    TestToolkit("12.4").parent_path().string()));
  fs::permissions(uv, fs::perms::owner_all);
  environment_["PATH"] = uv.parent_path().string() + ":" + environment_["PATH"];
  Write("a.txt", "rtc==12.4\n");
  Write("b.txt", "rtc==12.6\n");
  Write("bad.txt", "nonsense\n");
  const Submitted first = Submit({"app.py", "--environment", "a.txt,b.txt"});
  EXPECT_EQ(first.Kernel("b.txt", "scale").verdict(), v1::VERDICT_SLOWER)
      << first.report.DebugString();
  EXPECT_THAT(Warpwatch({"logs", "1"}).out, HasSubstr("making"));
  const Submitted second = Submit({"app.py", "--environment", "b.txt,a.txt", "--rounds", "1"});
  EXPECT_EQ(second.Of("app", "a.txt").candidate().state(), v1::SIDE_STATE_TIMED);
  EXPECT_THAT(Warpwatch({"logs", "2"}).out, Not(HasSubstr("making")));
  const Submitted bad = Submit({"app.py", "--environment", "a.txt,bad.txt", "--rounds", "1"});
  EXPECT_EQ(bad.status, 3);
  EXPECT_THAT(bad.Of("app", "bad.txt").candidate().output(), HasSubstr("no such package"));
}

TEST_F(JitEnvironments, ThoseThatAWorkerOffersAreSweptAsLanes) {
  environment_["CUDA_VISIBLE_DEVICES"] = "-1";
  AddGpuWorker("gpu", {},
               {"--environment", "old=" + (folder_.path() / "old/venv").string(), "--environment",
                "new=" + (folder_.path() / "new/venv").string()});
  Write("s/warpwatch.toml", "[[benchmark]]\nname = 'b'\ncommand = 'python b.py'");
  Write("s/b.py",
        "import rtc\nprint('recording 12.6-' + ('slow' if '12.6' in rtc.FOLDER else 'plain'))");
  EXPECT_EQ(Submit({"s", "--environment", "old,new"}).Kernel("new", "walk").verdict(),
            v1::VERDICT_SLOWER);
  const Printed added = Warpwatch({"sweep", "add", "s", "--environment", "old,new,gone"});
  EXPECT_THAT(added.out, HasSubstr("environment gone: no online worker offers it")) << added.err;
  const Printed night = Warpwatch({"sweep", "run", "s"});
  const Printed history = Warpwatch({"history", "s", "--kernel", "walk", "--format", "json"});
  EXPECT_THAT(history.out,
              AllOf(HasSubstr(R"("environment": "old ()"), HasSubstr(R"("environment": "new ()")))
      << night.out << night.err << history.err;

  for (int i = 0; i < 3; ++i) Warpwatch({"sweep", "run", "s"});
  ASSERT_EQ(Shell("rm -r old/venv").status, 0);
  MakeEnvironment("old/venv", "12.6");
  for (int i = 0; i < 2; ++i) Warpwatch({"sweep", "run", "s"});
  EXPECT_THAT(Warpwatch({"regressions", "--format", "json"}).out,
              HasSubstr(R"("blame": "environment")"));
}

}  // namespace
}  // namespace warpwatch
