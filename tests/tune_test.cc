// Settings for single kernels, from the command line to a patch that builds. The builds are real,
// and tests/support/modelled_gpu.h makes up their times.

#include "lib/codegen/kernel_name.h"
#include "tests/support/modelled_gpu.h"
#include "tests/support/test_farm.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {
namespace {

class Patching : public FarmTest {
 protected:
  // `smooth` needs more than 32 registers from 12.6 on.
  void SubmitSlowerKernel() {
    Write("p.cu",
          "constexpr int kTerms = __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1206 ? 8 : "
          "36;\n"
          "__global__ void smooth(float* x) " +
              BodyWithRegisters("kTerms") + "__global__ void steady_neighbour(float* x) " +
              BodyWithRegisters("36") + ModelledMain("p"));
    ASSERT_EQ(Submit({"p.cu", "--toolkit", "12.4,12.6"}).status, 1);
  }

  v1::GetInvestigationResponse Json(Strings arguments) const {
    arguments.insert(arguments.begin() + 1, {"--format", "json"});
    return Warpwatch(arguments).As<v1::GetInvestigationResponse>();
  }

  // The registers of each kernel, as that toolkit's own nvcc builds the file.
  std::map<std::string, std::uint32_t> Registers(const std::string& toolkit,
                                                 const std::string& arguments) const {
    const Printed built =
        Shell(fmt::format("{}/bin/nvcc -ccbin {} -Werror all-warnings -cubin -o k.cubin {}",
                          TestToolkit(toolkit).string(), TestHostCompiler(), arguments));
    EXPECT_EQ(built.status, 0) << built.err;
    std::map<std::string, std::uint32_t> registers;
    for (const auto& [name, kernel] : Must(ReadCubin(Must(ReadFile(folder_.path() / "k.cubin")))))
      registers[ShortName(ReadableName(name))] = kernel.resources().registers();
    return registers;
  }

  std::string Fetch(const std::string& path) const {
    const std::string token(
        Trim(Warpwatch({"token", "create", RandomToken(), "--role", "viewer"}).out));
    return Shell(fmt::format("curl --noproxy '*' -fsSg -H 'Authorization: Bearer {}' '{}{}'", token,
                             Status().web_url(), path))
        .out;
  }

  static std::map<std::string, v1::TunedKernel> KernelsOf(const v1::TunedBenchmark& benchmark) {
    std::map<std::string, v1::TunedKernel> kernels;
    for (const v1::TunedKernel& kernel : benchmark.kernels())
      kernels[ShortName(kernel.name())] = kernel;
    return kernels;
  }
};

TEST_F(Patching, ExplainHandsOverAPatchForOneKernelAndRunsOnlyThatWhole) {
  AddGpuWorker("gpu", {{"PATH", SourceFile("tests/fixtures/ncu") + ":/usr/bin:/bin"}});
  SubmitSlowerKernel();
  const auto found = Json({"explain", "1", "-o", "p.patch"});
  ASSERT_EQ(found.kernels_size(), 1);
  const v1::Explanation& smooth = found.kernels(0);
  EXPECT_THAT(
      smooth.summary(),
      AllOf(HasSubstr("since 12.6.85; the front end is responsible; a patch with "
                      "__maxnreg__(32) restores it: in whole runs, the kernel changes by -13."),
            HasSubstr("Every changed kernel's output equals the unpatched build's")));
  const v1::Workaround& best = smooth.workarounds(0);
  EXPECT_EQ(best.state(), v1::WORKAROUND_STATE_CONFIRMED);
  EXPECT_NEAR(best.gpu_time().ratio(), 200.0 / 215, 0.002);
  for (const v1::InvestigationStep& step : found.steps())
    EXPECT_THAT(step.care(), Not(testing::AnyOf(v1::CARE_QUICK, v1::CARE_FULL, v1::CARE_CONFIRM)));
  // The stand-in for ncu gives both sides the same counters.
  EXPECT_THAT(smooth.breakdown().text(), HasSubstr("its counters do not explain the slowdown"));
  EXPECT_GT(found.counter_seconds(), 0);

  const auto before = Registers("12.6", "-arch=sm_90 p.cu");
  const auto other_arch = Registers("12.6", "-arch=sm_80 p.cu");
  ASSERT_EQ(Shell("git apply p.patch").status, 0);
  const auto after = Registers("12.6", "-arch=sm_90 p.cu");
  EXPECT_EQ(after.at("smooth"), 32U);
  EXPECT_EQ(after.at("steady_neighbour"), before.at("steady_neighbour"));
  EXPECT_EQ(Registers("12.6", "-arch=sm_90 -DWARPWATCH_NO_PINS p.cu"), before);
  EXPECT_EQ(Registers("12.6", "-arch=sm_80 p.cu"), other_arch);
  EXPECT_EQ(Registers("12.0", "-arch=sm_90 p.cu").size(), 2U);

  EXPECT_THAT(Fetch("/investigations/1"),
              AllOf(HasSubstr("Download the patch"), HasSubstr("waiting on memory"),
                    HasSubstr("<progress")));
  EXPECT_EQ(Fetch("/investigations/1/patch?kernel=smooth(float*)&inquiry=0"), best.patch());
  EXPECT_THAT(Warpwatch({"bundle", "1", "-o", "full.tar.gz"}).out,
              AllOf(HasSubstr("candidate/preprocessed.ii"), HasSubstr("workaround.patch")));
  EXPECT_EQ(Shell("warpwatch bundle 1 --no-source -o bare.tar.gz && tar xf bare.tar.gz && ! grep "
                  "-r __global__ bare")
                .status,
            0);
}

TEST_F(Patching, AMinimalBundleHoldsOneKernelAndNoSource) {
  AddGpuWorker("gpu");
  SubmitSlowerKernel();
  const Printed bundled = Warpwatch({"bundle", "1", "--minimal", "-o", "m.tar.gz"});
  ASSERT_EQ(bundled.status, 0) << bundled.err;
  EXPECT_THAT(bundled.out,
              AllOf(HasSubstr("It holds the program's data"), HasSubstr("modelled replay")));
  EXPECT_THAT(Split(Shell("tar xf m.tar.gz && cd m && find . -type f | sort").out, "\n"),
              testing::UnorderedElementsAre("./REPORT.md", "./base/command", "./base/kernel.cubin",
                                            "./base/kernel.ptx", "./base/kernel.sass",
                                            "./candidate/command", "./candidate/kernel.cubin",
                                            "./candidate/kernel.ptx", "./candidate/kernel.sass",
                                            "./candidate/unoptimised.cubin", "./launch.txt",
                                            "./memory.bin", "./replay.cc", "./run.sh"));
  EXPECT_EQ(Shell("grep -rq -e neighbour -e kTerms m").status, 1);
  EXPECT_EQ(Shell("grep -qF '/*0010*/' m/base/kernel.sass").status, 0);
  environment_["NVCC_PREPEND_FLAGS"] = "-ccbin " + TestHostCompiler();
  EXPECT_EQ(Shell(fmt::format("cd m/candidate && mv kernel.cubin shipped && PATH={}/bin:$PATH sh "
                              "command && test -s kernel.cubin",
                              TestToolkit("12.6").string()))
                .status,
            0);
  // The script gets as far as the driver with the oldest toolkit and with the newest.
  for (const char* toolkit : {"12.0", "13.0"}) {
    EXPECT_THAT(Shell("m/run.sh " + TestToolkit(toolkit).string()).err,
                HasSubstr("replay: NVIDIA's driver is not installed"));
  }
  EXPECT_THAT(Json({"explain", "1"}).kernels(0).breakdown().text(),
              HasSubstr("put its ncu on the worker's PATH"));

  EXPECT_THAT(
      Shell("warpwatch bundle $(warpwatch submit p.cu --toolkit 12.4,12.6 --no-run --detach) "
            "--kernel smooth --minimal -o n.tar.gz")
          .err,
      HasSubstr("there is no minimal bundle of smooth: the job did not run it"));
}

TEST_F(Patching, TuneMindsTemplatesHeadersMacrosAndOutputs) {
  AddGpuWorker("gpu");
  Write("s/sub dir/k.cuh", "__global__ void __launch_bounds__(2 * 128) bounded(float* x);\r\n");
  const std::string body = BodyWithRegisters("36");
  Write("s/k.cu",
        "#include \"sub dir/k.cuh\"\n__global__ void bounded(float* x) " + body +
            "struct unused;\nstruct greedy;\nnamespace ns { template <class T> __global__ void "
            "many(float* x) " +
            body +
            "}\nvoid* instances[] = {(void*)ns::many<int>, (void*)ns::many<char>, "
            "(void*)ns::many<greedy>, (void*)ns::many<unused>};\n"
            "__device__ __forceinline__ void Body(float* x) " +
            body +
            "#define KERNEL(name) __global__ void name(float* x) { Body(x); }\nKERNEL(made)\n"
            "__global__ void fussy(float* x) " +
            body + "__global__ void steady(float* x) " + body +
            "__global__ void slight(float* x) " + body + ModelledMain("k"));
  const auto found = Json({"tune", "s/k.cu", "--toolkit", "12.6", "-o", "k.patch"});
  ASSERT_EQ(found.tuning().benchmarks_size(), 1) << found.DebugString();
  auto kernels = KernelsOf(found.tuning().benchmarks(0));
  EXPECT_EQ(kernels["bounded"].setting(), "__launch_bounds__(…, 8)");
  for (const char* name : {"bounded", "ns::many<int>", "ns::many<char>", "slight"}) {
    EXPECT_EQ(kernels[name].state(), v1::TUNING_STATE_PATCHED) << name;
    EXPECT_EQ(kernels[name].timing().verdict(), v1::VERDICT_FASTER) << name;
  }
  EXPECT_THAT(kernels["ns::many<int>"].notes(),
              ElementsAre(HasSubstr("it also changes ns::many<unused>")));
  EXPECT_THAT(kernels["ns::many<greedy>"].notes(), Contains(HasSubstr("it gets slower")));
  EXPECT_EQ(kernels["made"].state(), v1::TUNING_STATE_UNCONFIRMED);
  EXPECT_THAT(kernels["made"].notes(),
              ElementsAre(AllOf(HasSubstr("a macro defines it, at k.cu:"),
                                HasSubstr("write __maxnreg__(32) before its __global__"))));
  EXPECT_EQ(kernels["fussy"].state(), v1::TUNING_STATE_NO_GAIN);
  EXPECT_THAT(kernels["fussy"].notes(), ElementsAre(HasSubstr("changed its output")));
  EXPECT_EQ(kernels["steady"].state(), v1::TUNING_STATE_NO_GAIN);
  EXPECT_NEAR(found.tuning().benchmarks(0).gpu_time().ratio(), 830.0 / 871.7, 0.002);
  EXPECT_EQ(Fetch("/investigations/1/patch"), found.tuning().patch());

  // Inside a repository too, the patch applies in the suite's folder.
  ASSERT_EQ(Shell("git init -q . && git -C s apply ../k.patch").status, 0);
  auto registers = Registers("12.6", "-arch=sm_90 s/k.cu");
  EXPECT_EQ(registers["bounded"], 32U);
  EXPECT_EQ(registers["ns::many<char>"], 32U);
  EXPECT_GT(registers["fussy"], 32U);

  const Printed again =
      Warpwatch({"tune", "s/k.cu", "--toolkit", "12.6", "--kernel", "many", "-o", "none.patch"});
  EXPECT_EQ(again.status, 0);
  EXPECT_THAT(again.out, HasSubstr("There is nothing to gain"));
  EXPECT_FALSE(IsFile(folder_.path() / "none.patch"));
}

TEST_F(Patching, WithSeparateCompilationEachSettingIsBuiltFromSource) {
  AddGpuWorker("gpu");
  Write("k.cu",
        "#define KERNEL __global__ void made(float* x) { *x = 1; }\nKERNEL\n__global__ void "
        "smooth(float* x) " +
            BodyWithRegisters("36") + ModelledMain("k"));
  const auto found = Json({"tune", "k.cu", "--toolkit", "12.6", "--flags", "-rdc=true"});
  EXPECT_THAT(found.tuning().patch(), HasSubstr("+__maxnreg__(32)")) << found.DebugString();
  const v1::TunedKernel made = KernelsOf(found.tuning().benchmarks(0))["made"];
  EXPECT_EQ(made.state(), v1::TUNING_STATE_NOT_TRIED);
  EXPECT_THAT(made.notes(), ElementsAre(HasSubstr("a macro defines it")));
}

TEST_F(Patching, KernelsGoTogetherByTheirDefinitionAndNotByTheirName) {
  AddGpuWorker("gpu");
  const std::string body = BodyWithRegisters("36");
  Write("k.inc", "__global__ void relax(float* x) " + body);
  Write("k.cu",
        "namespace fast {\n#include \"k.inc\"\n}\nnamespace fussy {\n#include \"k.inc\"\n}\n"
        "template <class T> __global__ void over(T* x) " +
            body + "template <class T> __global__ void over(T* x, T) " + body +
            "template __global__ void over(float*);\ntemplate __global__ void over(float*, "
            "float);\n" +
            ModelledMain("k"));
  const auto found = Json({"tune", "k.cu", "--toolkit", "12.6"});
  EXPECT_THAT(found.tuning().patch(), Not(HasSubstr("+++ b/k.inc")));
  EXPECT_NEAR(found.tuning().benchmarks(0).gpu_time().ratio(), 430.0 / 460, 0.002);
  // Here the kernel that it harms is not among those that are tuned.
  const auto alone = Json({"tune", "k.cu", "--toolkit", "12.6", "--kernel", "fast::"});
  EXPECT_EQ(alone.tuning().patch(), "");
  EXPECT_THAT(KernelsOf(alone.tuning().benchmarks(0))["fast::relax"].notes(),
              ElementsAre("it changes the output of fussy::relax by more than rounding"));
}

TEST_F(Patching, TuneSaysWhatKeptItFromTrying) {
  Write("k.cu", "__global__ void smooth(float* x) " + BodyWithRegisters("36") + ModelledMain("k"));
  const Printed without_gpu = Warpwatch({"tune", "k.cu"});
  EXPECT_EQ(without_gpu.status, 3);
  EXPECT_THAT(without_gpu.out, HasSubstr("k was not tuned: it was not run"));
  EXPECT_EQ(Warpwatch({"tune", "k.cu", "--toolkit", "12.4,12.6"}).status, 2);
  EXPECT_EQ(Warpwatch({"tune", "k.cu", "-o", "."}).status, 2);
  AddGpuWorker("gpu");
  EXPECT_THAT(Warpwatch({"tune", "k.cu", "--kernel", "smoth"}).err,
              HasSubstr("no kernel that was launched has"));
  const Printed poor = Warpwatch({"tune", "k.cu", "--budget", "0.001s"});
  EXPECT_EQ(poor.status, 3);
  EXPECT_THAT(poor.out, HasSubstr("the budget is too small for it"));
}

}  // namespace
}  // namespace warpwatch
