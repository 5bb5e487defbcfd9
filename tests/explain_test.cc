// Each of the kinds of failure that people have met, from `submit` to its explanation. Where
// today's toolkits no longer have the fault, a source that reads nvcc's version stands in for it.

#include <absl/strings/str_replace.h>

#include <csignal>

#include "tests/support/test_farm.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {
namespace {

class Explain : public FarmTest {
 protected:
  v1::GetInvestigationResponse Investigate(Strings arguments) {
    arguments.insert(arguments.begin(), {"explain", "1", "--format", "json"});
    return Warpwatch(arguments).As<v1::GetInvestigationResponse>();
  }

  // The recorded program, with `before` ahead of its source.
  void WriteSuite(const std::string& before, const std::string& top, const std::string& build,
                  const std::string& benchmark) {
    Write("s/paths.cu", before + "\n" + Must(ReadFile(kPaths)));
    Write("s/warpwatch.toml", fmt::format("{}\n[[build]]\nname = 'paths'\nsources = "
                                          "'paths.cu'\n{}\n[[benchmark]]\nname = 'paths'\n{}",
                                          top, build, benchmark));
  }

  // A suite whose build makes only a fatbin, in a third of the time that a program takes. An
  // investigation does a dozen builds or more.
  void WriteKernels(const std::string& name, const std::string& source,
                    const std::string& top = "") {
    Write(fmt::format("{0}/{0}.cu", name), source);
    Write(
        name + "/warpwatch.toml",
        fmt::format(
            "{1}\n[[build]]\nname = '{0}'\ncommand = 'nvcc -fatbin {0}.cu'\noutputs = '{0}.fatbin'",
            name, top));
  }

  static std::string FindingsText(const v1::Explanation& explanation) {
    std::string text;
    for (const v1::Finding& finding : explanation.findings()) text += finding.text() + "\n";
    return text;
  }

  static v1::Workaround WorkaroundNamed(const v1::Explanation& explanation,
                                        const std::string& label) {
    const auto found = std::ranges::find(explanation.workarounds(), label, &v1::Workaround::label);
    if (found == explanation.workarounds().end())
      throw std::runtime_error("no " + label + " in " + explanation.DebugString());
    return *found;
  }
};

TEST_F(Explain, ManyKernelsThatSpillHaveOneCauseAndABundleReproducesIt) {
  Write("a.cu", R"(#define BLOCKS (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1206 ? 1 : 2)
template <int N>
__global__ void __launch_bounds__(1024, BLOCKS) smooth(float* out, int rounds) {
  float terms[N];
  _Pragma("unroll") for (int k = 0; k < N; ++k) terms[k] = out[threadIdx.x + k * 1024];
  for (int round = 0; round < rounds; ++round) {
    _Pragma("unroll") for (int k = 0; k < N; ++k) terms[k] += terms[(k + 1) % N] * 0.5f;  // secret
  }
  _Pragma("unroll") for (int k = 0; k < N; ++k) out[threadIdx.x + k * 1024] = terms[k];
}
void* kernels[] = {(void*)smooth<40>, (void*)smooth<42>, (void*)smooth<44>, (void*)smooth<46>};)");
  ASSERT_EQ(Submit({"a.cu", "--toolkit", "12.4,12.6"}).status, 1);
  const auto found = Investigate({});
  ASSERT_EQ(found.kernels_size(), 4);
  for (const v1::Explanation& kernel : found.kernels()) {
    EXPECT_THAT(kernel.summary(),
                HasSubstr("spills more since 12.6.85; the front end is responsible; a patch with "
                          "__launch_bounds__(…, 1) restores it"));
    EXPECT_THAT(kernel.workarounds(0).patch(), HasSubstr("+__launch_bounds__(1024, 1)"));
    EXPECT_EQ(kernel.last_good(), "12.4.131");
    EXPECT_THAT(FindingsText(kernel), HasSubstr("local memory at a.cu:7"));
  }
  EXPECT_THAT(Warpwatch({"explain", "1"}).out, HasSubstr("2 more have the same cause"));

  EXPECT_THAT(Warpwatch({"bundle", "1", "--kernel", "smooth", "-o", "b.tar.gz"}).err,
              HasSubstr("a bundle is for one kernel, and \"smooth\" is in"));
  EXPECT_THAT(Warpwatch({"bundle", "1", "-o", "b.tar.gz"}).err, HasSubstr("choose with --kernel"));
  environment_["NVCC_PREPEND_FLAGS"] = "-ccbin " + TestHostCompiler();
  for (const std::string option : {"", "--no-source"}) {
    const Printed printed =
        Shell(fmt::format("set -e; rm -rf b; warpwatch bundle 1 --kernel '<46>' -o b.tar.gz {}; "
                          "tar xf b.tar.gz; b/reproduce.sh {} {}",
                          option, TestToolkit("12.4").string(), TestToolkit("12.6").string()));
    EXPECT_EQ(printed.status, 0) << printed.err;
    EXPECT_THAT(printed.out,
                AllOf(HasSubstr("candidate/kernel.sass"),
                      testing::ContainsRegex("== base[^=]* 0 bytes spill stores.*== candidate[^=]* "
                                             "[1-9][0-9]* bytes spill stores")));
    EXPECT_EQ(Shell("grep -rq secret b").status, option.empty() ? 0 : 1);
    EXPECT_THAT(Must(ReadFile(folder_.path() / "b/REPORT.md")),
                HasSubstr("the front end is responsible"));
  }
}

TEST_F(Explain, AKernelAtHighRiskIsExplainedByItsEstimatedCycles) {
  Write("a.cu",
        R"(#define ROUNDS (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1206 ? 20 : 30)
__global__ void hash(unsigned* keys) {
  unsigned key = keys[threadIdx.x];
  _Pragma("unroll") for (int round = 0; round < ROUNDS; ++round) key = (key ^ key >> 15) * 0x2c1b3c6d;
  keys[threadIdx.x] = key;
})");
  const Submitted job = Submit({"a.cu", "--toolkit", "12.4,12.6"});
  ASSERT_EQ(job.Kernel("12.6", "hash").verdict(), v1::VERDICT_CHANGED_CODE);
  EXPECT_EQ(job.report.candidates(0).next_command(), "warpwatch explain 1");
  const auto found = Investigate({});
  ASSERT_EQ(found.kernels_size(), 1);
  EXPECT_THAT(found.kernels(0).summary(),
              AllOf(HasSubstr("hash takes an estimated"),
                    HasSubstr("more cycles since 12.6.85; the front end is responsible")));
}

TEST_F(Explain, OneBinaryIsComparedOnTwoDriversOfOneWorkerOrElseOfTwo) {
  WriteSuite("", "", "",
             "command = 'case $LD_LIBRARY_PATH in *595* | *other*) echo recording 12.6-slow;; "
             "*) ./paths; esac'");
  Write("compat/libcuda.so.595.45.04", "");
  ASSERT_EQ(Shell("ln -s libcuda.so.595.45.04 compat/libcuda.so.1 && WARPWATCH_HOME=gpu warpwatch "
                  "driver add compat")
                .status,
            0);
  AddGpuWorker("gpu");
  AddGpuWorker("second", {{"REPLAY_DRIVER", "610.1"}, {"LD_LIBRARY_PATH", "/other"}});
  const Submitted job = Submit({"s", "--toolkit", "12.6", "--driver", "580,595,610"});
  EXPECT_FALSE(job.Of("paths", "driver 595").unpaired());
  EXPECT_TRUE(job.Of("paths", "driver 610").unpaired());
  EXPECT_EQ(job.report.tasks_size(), 3);
  const auto found = Investigate({"--kernel", "walk"});
  ASSERT_EQ(found.kernels_size(), 2);
  for (const v1::Explanation& kernel : found.kernels()) {
    EXPECT_THAT(kernel.summary(),
                HasSubstr("slower since driver 595.45.04; the driver is responsible"));
    EXPECT_EQ(kernel.summary().find("different machines") != std::string::npos,
              kernel.candidate() == "driver 610");
  }
}

TEST_F(Explain, ArraysThatMovedToLocalMemoryAreTracedToTheirLinesThroughAServerRestart) {
  WriteKernels(
      "b",
      R"(constexpr int kUnroll = __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1206 ? 25 : 1;
__global__ void solve(double* out) {
  double block[25];
  #pragma unroll kUnroll
  for (int k = 0; k < 25; ++k) block[k] = out[threadIdx.x + k * 256];
  #pragma unroll kUnroll
  for (int k = 0; k < 25; ++k) out[threadIdx.x + k * 256] = block[24 - k];
})");
  ASSERT_EQ(Submit({"b", "--toolkit", "12.4,12.6"}).status, 1);
  ASSERT_EQ(Shell("warpwatch explain 1 >/dev/null 2>progress & until grep -q 'job 2' progress; do "
                  "sleep 0.05; done; kill $!")
                .status,
            0);
  kill(static_cast<pid_t>(Status().pids().at("server")), SIGKILL);
  const auto found = Investigate({});
  EXPECT_EQ(found.investigation(), 1);
  EXPECT_THAT(found.kernels(0).stages(), ElementsAre(v1::STAGE_FRONT_END));
  EXPECT_THAT(FindingsText(found.kernels(0)),
              AllOf(HasSubstr("arrays have likely moved to local memory"),
                    HasSubstr("b.cu:5, 0 → 1 instructions: for (int k")));
}

TEST_F(Explain, OfAllThatDiffersPtxasIsFoundToCostTheOccupancy) {
  environment_["WARPWATCH_TOOLKITS"] +=
      ":" + TestToolkit("12.0").string() + ":" + TestToolkit("12.1").string();
  const std::string reference = Must(ReadFile(SourceFile("bench/reference.cu")));
  const std::size_t start = reference.find("__global__ void nbody_tile");
  const std::string nbody = reference.substr(start, reference.find("\n}\n", start) + 3 - start);
  // A quarter of the unrolled loop shows the same regression, and compiles four times as fast.
  WriteKernels("c", absl::StrReplaceAll(nbody, {{"j < 256", "j < 64"}}));
  const Submitted job = Submit({"c", "--toolkit", "12.0,12.6", "--flags", "-DNARROW", "--flags",
                                "-DWIDE", "--arch", "sm_90"});
  EXPECT_EQ(job.Of("c", "12.6 -DWIDE").differences_size(), 2);
  const auto found = Investigate({"--no-run"});
  ASSERT_EQ(found.kernels_size(), 2);
  for (const v1::Explanation& kernel : found.kernels()) {
    EXPECT_THAT(
        kernel.summary(),
        testing::StartsWith("nbody_tile loses occupancy since 12.1.105; ptxas is responsible"));
    EXPECT_THAT(FindingsText(kernel),
                HasSubstr("100% → 75% in blocks of 256, limited by registers"));
  }
}

TEST_F(Explain, DoublePrecisionIsNamedWithItsLineAndTheSuitesOwnWorkaroundIsTried) {
  WriteKernels("mc",
               R"(#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1206 || defined(USE_EXPF)
#define exp(x) expf(float(x))
#else
#define exp(x) exp(double(x))
#endif
__global__ void paths(float* value) {
  value[threadIdx.x] *= exp(value[0]);
})",
               "cures = ['-DUSE_EXPF']");
  ASSERT_EQ(Submit({"mc", "--toolkit", "12.4,12.6"}).status, 1);
  const v1::Explanation kernel = Investigate({"--code"}).kernels(0);
  EXPECT_THAT(FindingsText(kernel),
              testing::ContainsRegex(
                  R"(FP64 at mc.cu:7, 0 → [0-9]+ instructions: value\[threadIdx.x\] \*= exp)"));
  EXPECT_THAT(kernel.summary(), HasSubstr("-DUSE_EXPF restores it. Correctness is unverified"));
  EXPECT_EQ(kernel.code_size(), 2);
}

TEST_F(Explain, AWorkaroundThatTradesSpillsForALocalArrayIsRejected) {
  WriteKernels("churn", R"(
__device__ void Mix(float (&v)[40], float by) {
  for (int i = 0; i < 40; ++i) v[i] = v[i] * v[(i + 7) % 40] + by;
}
__global__ void churn(float* x, int rounds) {
  float v[40];
  for (int i = 0; i < 40; ++i) v[i] = x[i * 32 + threadIdx.x];
  for (int round = 0; round < rounds; ++round) { Mix(v, 1); Mix(v, 2); }
  for (int i = 0; i < 40; ++i) x[i * 32 + threadIdx.x] = v[i];
})");
  ASSERT_EQ(
      Submit({"churn", "--toolkit", "12.6", "--flags", "", "--flags", "-maxrregcount=40"}).status,
      1);
  const v1::Workaround workaround = WorkaroundNamed(Investigate({}).kernels(0), "-Xcicc=-O1");
  EXPECT_EQ(workaround.state(), v1::WORKAROUND_STATE_REJECTED);
  EXPECT_THAT(workaround.text(), HasSubstr("itself at risk: stack frame 0 → 160 B"));
}

TEST_F(Explain, ALibraryIsToldFromTheCompiler) {
  Write("s/fft.cu", R"(#include <nvJitLink.h>
#include <cstdio>
int main() {
  unsigned major = 0, minor = 0;
  nvJitLinkVersion(&major, &minor);
  std::puts(minor < 6 ? "recording 12.6-plain" : "recording 12.6-slow");
})");
  AddGpuWorker("gpu", {{"REPLAY_CUDA", "12.9"}});
  ASSERT_EQ(Submit({"s/fft.cu", "--toolkit", "12.4,12.6"}).status, 1);
  const v1::Explanation kernel = Investigate({}).kernels(0);
  EXPECT_THAT(kernel.stages(), ElementsAre(v1::STAGE_LIBRARY));
  EXPECT_THAT(kernel.summary(), HasSubstr("12.6 with 12.4's libraries restores it"));
}

TEST_F(Explain, WorkaroundsAreMeasuredWithTheirAccuracyAndOneThatBreaksALaunchIsRejected) {
  WriteSuite(R"(#if __CUDACC_VER_MINOR__ >= 6 && !defined(ROUGH) && !defined(GREEDY)
#define SLOW
#endif
#include <cstdio>
#ifdef ROUGH
const int printed = std::puts("energy 1.0001");
#else
const int printed = std::puts("energy 1.0000");
#endif)",
             "cures = ['-DROUGH', '-DGREEDY']", "",
             "check.same_as_base = { lines = 'energy', tolerance = 1e-3 }");
  AddGpuWorker("gpu", {{"REPLAY_CUDA", "12.9"}});
  ASSERT_EQ(Submit({"s", "--toolkit", "12.4,12.6"}).status, 1);
  const auto found = Investigate({});
  ASSERT_EQ(found.kernels_size(), 1);
  const v1::Explanation& walk = found.kernels(0);
  EXPECT_THAT(
      walk.summary(),
      testing::StartsWith(
          "walk is 9.9% slower since 12.6.85; the front end is responsible; -DROUGH restores it."));
  EXPECT_EQ(WorkaroundNamed(walk, "-DROUGH").state(), v1::WORKAROUND_STATE_CONFIRMED);
  EXPECT_NEAR(WorkaroundNamed(walk, "-DROUGH").recovered_seconds(), 20 * 27.4e-6, 2e-5);
  EXPECT_THAT(WorkaroundNamed(walk, "-DROUGH").correctness(),
              HasSubstr("the largest error is 0.0001"));
  EXPECT_EQ(WorkaroundNamed(walk, "-DGREEDY").state(), v1::WORKAROUND_STATE_REJECTED);
  EXPECT_THAT(WorkaroundNamed(walk, "-DGREEDY").text(), HasSubstr("wide: launch rejected"));
  EXPECT_THAT(Investigate({"--kernel", "scale"}).kernels(0).summary(),
              HasSubstr("is \"same\" from 12.4 to 12.6"));
  EXPECT_EQ(Warpwatch({"explain", "1", "--kernel", "wlak"}).status, 2);
}

TEST_F(Explain, ADebugBuildIsPickedOutOfTheFlagsAndSoIsLostFastMath) {
  WriteKernels(
      "e",
      "__global__ void pull(float* x) { float near[4]; for (int i = 0; i < 4; ++i) near[i] = "
      "x[i]; *x = powf(near[1], near[2]); }");
  const Submitted job =
      Submit({"e", "--toolkit", "12.6", "--flags", "--use_fast_math", "--flags", "-DX -G"});
  EXPECT_THAT(job.Kernel("-DX -G", "pull").DebugString(), HasSubstr("machine code grew"));
  const v1::Explanation kernel = Investigate({}).kernels(0);
  EXPECT_THAT(FindingsText(kernel), HasSubstr("it is a debug build"));
  EXPECT_THAT(kernel.summary(), HasSubstr("the flags are responsible; leaving out -G restores it"));
}

TEST_F(Explain, ABuildThatFailsIsPutDownToItsStage) {
  WriteKernels("f",
               "__global__ void k(int* x) {\n#if __CUDACC_VER_MINOR__ >= "
               "6\nasm(\"nonsense;\");\n#endif\n*x = 1; }");
  ASSERT_EQ(Submit({"f", "--toolkit", "12.4,12.6"}).status, 1);
  EXPECT_THAT(Investigate({}).kernels(0).summary(),
              HasSubstr("k does not build since 12.6.85; the front end is responsible"));

  const auto number_with = [&](const Strings& versions) {
    Warpwatch({"down"});
    environment_["WARPWATCH_TOOLKITS"] = "";
    for (const std::string& version : versions)
      environment_["WARPWATCH_TOOLKITS"] += TestToolkit(version).string() + ":";
    return Investigate({}).investigation();
  };
  EXPECT_EQ(number_with({"12.6"}), 1);
  EXPECT_EQ(number_with({"12.1", "12.4", "12.6"}), 2);
}

}  // namespace
}  // namespace warpwatch
