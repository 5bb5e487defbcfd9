#include "tests/support/test_farm.h"

#include <algorithm>
#include <map>
#include "lib/report/table.h"

namespace warpwatch {
namespace {

using Builds = FarmTest;

// Spills under -maxrregcount=32, and has shared and constant memory and a stack frame.
constexpr char kHeavy[] = R"(
__global__ void heavy(float* out, int rounds, int pick) {
  __shared__ float tile[300];
  float terms[60], table[20];
  tile[threadIdx.x] = out[0];
  __syncthreads();
  for (int k = 0; k < 20; ++k) table[k] = out[k];
#pragma unroll
  for (int k = 0; k < 60; ++k) terms[k] = out[threadIdx.x + k * 1024];
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int k = 0; k < 60; ++k) terms[k] += terms[(k + 1) % 60] * tile[round];
  }
#pragma unroll
  for (int k = 0; k < 60; ++k) out[threadIdx.x + k * 1024] = terms[k] + table[pick];
}
)";

TEST_F(Builds, ResourcesEqualWhatPtxasPrintsByHand) {
  Write("heavy.cu", kHeavy);
  const Submitted job = Submit(
      {"heavy.cu", "--toolkit", "12.4,12.6", "--arch", "sm_80", "--flags", "-maxrregcount=32"});
  const v1::Comparison& comparison = job.Of("heavy", "12.6");
  const v1::KernelComparison& kernel = job.Kernel("12.6", "heavy");
  for (const auto& [side, figures] : {std::pair(comparison.base(), kernel.base()),
                                      std::pair(comparison.candidate(), kernel.candidate())}) {
    const std::string by_hand =
        Shell(ShellJoin({TestToolkit(side.label()) / "bin/nvcc", "-c", "heavy.cu", "-arch=sm_80",
                         "-maxrregcount=32", "-Xptxas", "-v", *side.calls(0).arguments().rbegin()}))
            .err;
    EXPECT_GT(figures.spill_store_bytes(), 0U);
    EXPECT_THAT(
        by_hand,
        AllOf(HasSubstr(fmt::format(
                  " {} bytes stack frame, {} bytes spill stores, {} bytes spill l",
                  figures.stack_bytes(), figures.spill_store_bytes(), figures.spill_load_bytes())),
              HasSubstr(fmt::format("Used {} registers", figures.registers())),
              HasSubstr(fmt::format(" {} bytes smem, {} bytes cmem[0]", figures.shared_bytes(),
                                    figures.constant_bytes()))));
  }
}

TEST_F(Builds, FlagsThatSpillAreAtRiskAndTheSameJobAgainCompilesNothing) {
  Write("mes noyaux/é 1.cu", "#include \"a b.cuh\"\r\n");
  Write("mes noyaux/a b.cuh", kHeavy);
  const Strings arguments = {"submit", "mes noyaux/é 1.cu", "--toolkit",       "12.6", "--flags",
                             "",       "--flags",           "-maxrregcount=32"};
  const Printed first = Warpwatch(arguments);
  EXPECT_EQ(first.status, 1);
  EXPECT_THAT(first.out, AllOf(HasSubstr("nothing is timed"), HasSubstr("high risk  heavy"),
                               HasSubstr("more spills"), HasSubstr("2 builds compiled, 0 reused")));
  for (const std::string& line : Split(first.out, "\n")) EXPECT_LE(Width(line), 100U) << line;
  EXPECT_THAT(first.out + first.err, Not(HasSubstr("\x1b")));

  const std::string log = Must(ReadFile(home_ / "farm/worker.log"));
  EXPECT_THAT(Warpwatch(arguments).out, HasSubstr("0 builds compiled, 2 reused"));
  EXPECT_THAT(Must(ReadFile(home_ / "farm/worker.log")).substr(log.size()),
              Not(HasSubstr("starts")));
  EXPECT_THAT(Warpwatch({"logs", "2"}).out, HasSubstr("ptxas info"));
  EXPECT_THAT(Warpwatch({"show", "2", "--kernel", "HEAV"}).out, HasSubstr("spill loads (B)"));
  EXPECT_THAT(Warpwatch({"show", "2", "--kernel", "haevy"}).err, HasSubstr("did you mean heavy?"));
}

TEST_F(Builds, ABudgetThatWasNotCheckedIsToldBesideCsvAndJunit) {
  Write("s/k.cu", "__global__ void k() {}");
  Write("s/warpwatch.toml",
        "[[build]]\nname = 'k'\nsources = 'k.cu'\n[[budget]]\nkernel = 'typo'\nregisters = 1");
  for (const char* format : {"csv", "junit"}) {
    EXPECT_THAT(Warpwatch({"submit", "s", "--toolkit", "12.6", "--format", format}).err,
                HasSubstr("The budget for \"typo\" was not checked"));
  }
}

TEST_F(Builds, ASyntaxErrorShowsNvccsLinesAndTheToolkit) {
  Write("typo.cu", "__global__ void k() {\n  int x = y;\n}\n");
  const Printed printed = Warpwatch({"submit", "typo.cu", "--toolkit", "12.4,12.6"});
  EXPECT_EQ(printed.status, 2);
  EXPECT_THAT(printed.out, AllOf(HasSubstr("nvcc 12.4."),
                                 HasSubstr("typo.cu(2): error: identifier \"y\" is undefined")));
}

TEST_F(Builds, OneFailureLosesNoOtherResult) {
  Write("s/a.cu", "#ifdef BAD\n#error no\n#endif\n__global__ void a(int* x) { *x = 1; }");
  Write("s/b.cu", "__global__ void b(int* x) { *x = 1; }");
  Write("s/warpwatch.toml",
        "[[build]]\nname='a'\nsources='a.cu'\n[[build]]\nname='b'\nsources='b.cu'\n"
        "[[build]]\nname='solver'\nsources='b.cu'\nlibraries='cusolver'\n");
  const Submitted job = Submit(
      {"s", "--toolkit", "12.6", "--flags", "-DBAD", "--flags", "-DONE", "--flags", "-DTWO"});
  EXPECT_EQ(job.status, 0);
  EXPECT_EQ(job.Of("b", "-DTWO").verdict(), v1::VERDICT_SAME_CODE);
  EXPECT_EQ(job.Of("solver", "-DTWO").verdict(), v1::VERDICT_UNSUPPORTED);
  EXPECT_EQ(job.Of("a", "-DONE").base().state(), v1::SIDE_STATE_BROKEN);
  EXPECT_THAT(Warpwatch({"show", "1"}).out,
              AllOf(HasSubstr("a builds with -DONE."), HasSubstr("-DONE → -DTWO for sm_90")));
}

TEST_F(Builds, KernelsMatchAcrossToolkitsArchsAndSeparateCompilation) {
  Write("s/a.cu", R"(
    #include <cub/device/device_reduce.cuh>
    __device__ float far(const float*);
    namespace { __global__ void hidden(float* x) { *x = far(x); } }
    static __global__ void init(float* x) { *x = 1; }
    int main() {
      size_t size;
      cub::DeviceReduce::Sum(nullptr, size, (int*)0, (int*)0, 1);
      hidden<<<1, 1>>>(0);
      init<<<1, 1>>>(0);
    })");
  Write("s/b.cu", R"(
    __device__ float far(const float* x) { float t[50]; for (int i = 0; i < 50; ++i) t[i] = x[i];
                                           return t[int(*x)]; }
    static __global__ void init(float* x) { x[1] = x[2] * x[3]; }
    void b() { init<<<1, 1>>>(0); })");
  Write("s/warpwatch.toml", "[[build]]\nname='app'\nsources=['a.cu','b.cu']\nflags='-rdc=true'");
  const Submitted job = Submit({"s", "--toolkit", "12.4,12.6", "--arch", "sm_90,sm_120"});
  ASSERT_EQ(job.report.comparisons_size(), 2);
  EXPECT_GE(job.Kernel("12.6", "hidden").candidate().stack_bytes(), 200U);
  for (const char* name : {"init [a.cu]", "init [b.cu]", "cub::EmptyKernel<void>"}) {
    const v1::KernelComparison& kernel = job.Kernel("12.6", name);
    EXPECT_TRUE(kernel.has_base() && kernel.has_candidate()) << name;
  }
  for (const v1::Comparison& comparison : job.report.comparisons()) {
    EXPECT_EQ(
        std::ranges::count(comparison.kernels(), v1::VERDICT_ADDED, &v1::KernelComparison::verdict),
        0);
  }
  EXPECT_THAT(Warpwatch({"show", "1"}).out, HasSubstr("cannot build for sm_120"));
}

TEST_F(Builds, SeparateCompilationWithoutAMainGivesTheLinkersFigures) {
  Write("a.cu", R"(
    __noinline__ __device__ float far(float* x) { float t[50]; for (int i = 0; i < 50; ++i) t[i] = x[i];
                                                  return t[int(*x)]; }
    __global__ void k(float* x) { __shared__ float s[7040]; s[threadIdx.x] = far(x); __syncthreads(); *x = s[int(x[1])]; })");
  const Submitted job = Submit(
      {"a.cu", "--toolkit", "12.6", "--flags", "", "--flags", "-rdc=true", "--flags", "-dlto"});
  for (const char* flags : {"-rdc=true", "-dlto"}) {
    EXPECT_EQ(job.Kernel(flags, "k").candidate().shared_bytes(), 28160U) << flags;
    EXPECT_GE(job.Kernel(flags, "k").candidate().stack_bytes(), 200U) << flags;
  }
}

TEST_F(Builds, ALibraryIsUnsupportedOnlyWhereItIsReallyNeeded) {
  Write("a.cu",
        "#include <cuda.h>\n#ifdef BLAS\n#include <cublas_v2.h>\n#endif\n__global__ void k() "
        "{}\nint main() {}");
  const Submitted job = Submit({"a.cu", "--toolkit", "12.6", "--flags", "", "--flags", "-DBLAS"});
  EXPECT_EQ(job.Of("a", "-DBLAS").base().state(), v1::SIDE_STATE_COMPILED);
  EXPECT_EQ(job.Of("a", "-DBLAS").verdict(), v1::VERDICT_UNSUPPORTED);
  EXPECT_THAT(job.Of("a", "-DBLAS").candidate().reason(), HasSubstr("--library cublas"));
}

TEST_F(Builds, ABuildThatReadsOutsideItsSnapshotIsNeverReused) {
  Write("s/a.cu",
        "#include <n.h>\n__global__ void k(int* x) { __shared__ int s[N]; s[*x] = 1; "
        "__syncthreads(); *x = s[x[1]]; }");
  Write("s/warpwatch.toml",
        "[[build]]\nname='a'\nsources='a.cu'\nflags='-I" + folder_.path().string() + "'");
  for (const unsigned size : {4, 4000}) {
    Write("n.h", fmt::format("#define N {}", size));
    EXPECT_EQ(Submit({"s", "--toolkit", "12.6"}).Kernel("", "k").base().shared_bytes(), 4 * size);
  }
}

TEST_F(Builds, ABuildThatAsksNvidiaSmiIsToldOfTheJobsGpu) {
  Write("s/k.cu", "__global__ void k() {}");
  Write("s/warpwatch.toml", R"toml([[build]]
name = 'k'
outputs = 'k.cubin'
command = '''
nvidia-smi --query-gpu index,compute_cap,name --format=csv
nvcc -cubin k.cu -arch=sm_$(nvidia-smi -i 0 --query-gpu=compute_cap --format=csv,noheader | tr -d .)
''')toml");
  EXPECT_EQ(Submit({"s", "--toolkit", "12.6", "--arch", "sm_86"}).status, 0);
  EXPECT_THAT(Warpwatch({"logs", "1"}).out, HasSubstr("index, compute_cap, name\n0, 8.6, [N/A]\n"));
}

TEST_F(Builds, ABuildThatPassesItsTimeLimitIsBroken) {
  Write("s/a.cu", kHeavy);
  Write("s/warpwatch.toml", "[[build]]\nname='a'\nsources='a.cu'\ntimeout='10ms'");
  const Submitted job = Submit({"s", "--toolkit", "12.6"});
  EXPECT_EQ(job.report.tasks(0).state(), v1::TASK_STATE_TIMED_OUT);
  EXPECT_EQ(job.status, 2);
}

TEST_F(Builds, BadUsageExitsTwoAndNamesTheCause) {
  Write("a.cu", "");
  const std::map<Strings, std::string> mistakes = {
      {{"submit", "a.cu", "--toolkit", "12.3"}, "(have 12.4."},
      {{"submit", "b.cu"}, "b.cu does not exist"},
      {{"submit", "a.cu", "--tolkit", "12.4"}, "did you mean --toolkit?"},
      {{"submit", "a.cu", "--flags", "-arch=sm_80"}, "use --arch"},
      {{"submit", "a.cu", "--arch", "hopper"}, "like sm_90"},
      {{"submit", "a.cu", "--budget", "2"}, "like 90s"},
      {{"jobs", "--format", "xml"}, "text or json"},
      {{"show", "99"}, "there is no job 99"},
      {{"toolkit", "add", "latest"}, "such as 12.6"},
      {{"sumbit"}, "did you mean submit?"}};
  for (const auto& [arguments, message] : mistakes) {
    const Printed printed = Warpwatch(arguments);
    EXPECT_EQ(printed.status, 2) << message;
    EXPECT_THAT(printed.err, HasSubstr(message));
    EXPECT_EQ(printed.out, "");
  }
}

TEST_F(Builds, APtxFileIsAssembledByEachPtxasThatCanReadIt) {
  const auto write = [&](const std::string& version, const std::string& target) {
    Write("bump.ptx",
          fmt::format(".version {}\r\n.target {}\r\n", version, target) + R"(.address_size 64
.visible .entry bump(.param .u64 p)
{
  .reg .b64 %rd<2>;
  ld.param.u64 %rd1, [p];
  red.global.add.u32 [%rd1], 1;
  ret;
})");
  };
  write("8.0", "sm_90a");
  const Submitted job = Submit({"bump.ptx", "--toolkit", "12.4,12.6"});
  EXPECT_EQ(job.status, 0);
  EXPECT_TRUE(job.Kernel("12.6", "bump").has_same_code());
  EXPECT_GT(job.Kernel("12.6", "bump").candidate().code_bytes(), 0U);

  write("8.5", "sm_90");
  const Submitted newer = Submit({"bump.ptx", "--toolkit", "12.6,12.4"});
  EXPECT_EQ(newer.Of("bump", "12.4").verdict(), v1::VERDICT_UNSUPPORTED);
  EXPECT_THAT(newer.Of("bump", "12.4").candidate().reason(), HasSubstr("reads at most 8.4"));
  EXPECT_THAT(
      Submit({"bump.ptx", "--toolkit", "12.6", "--arch", "sm_80"}).Of("bump", "").base().reason(),
      HasSubstr("rules out sm_80"));
}

}  // namespace
}  // namespace warpwatch
