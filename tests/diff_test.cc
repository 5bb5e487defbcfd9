#include "tests/support/test_farm.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {
namespace {

class Diff : public FarmTest {
 protected:
  Diff() {
    environment_["LOGS"] = SourceFile("tests/fixtures/logs");
    environment_["NVCC_PREPEND_FLAGS"] = "-ccbin " + TestHostCompiler();
    environment_["PATH"] = (TestToolkit("12.6") / "bin").string() + ":" + environment_["PATH"];
  }
};

TEST_F(Diff, TheSolversArraysAreSeenToHaveMovedToLocalMemory) {
  const Printed printed = Shell("warpwatch diff $LOGS/bt-6.5.log $LOGS/bt-7.0.log --format json");
  EXPECT_EQ(printed.status, 1);
  const auto rows = printed.As<v1::GetReportResponse>().comparisons(0).kernels();
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(rows[i].candidate().stack_bytes(), i == 0 ? 840U : 800U);
    EXPECT_THAT(rows[i].findings(0).text(), HasSubstr("arrays have likely moved to local memory"));
  }
  EXPECT_EQ(Shell("warpwatch diff $LOGS/bt-7.0.log $LOGS/bt-6.5.log --fail-on slower").status, 0);
  EXPECT_EQ(Shell("warpwatch diff $LOGS/bt-7.0.log $LOGS/bt-7.0.log").status, 0);
  EXPECT_FALSE(IsFile(home_ / "farm/postgres.log"));
}

TEST_F(Diff, WheelsCondaPackagesAndFoldersGiveTheKernelsOfAllTheirBinaries) {
  Write("a.cu", "__global__ void decay(float* x) { x[threadIdx.x] = exp(RATE * x[threadIdx.x]); }");
  Write("b.cu", "__global__ void other() {}");
  ASSERT_EQ(Shell(R"(set -e; mkdir -p old/lib new/lib
      nvcc -fatbin a.cu -DRATE=0.5f -gencode arch=compute_70,code=sm_70 -gencode arch=compute_80,code=sm_80 -o old/lib/a.so.1
      nvcc -fatbin a.cu -DRATE=0.5 -arch=sm_80 -o new/lib/a.so.2
      nvcc -cubin b.cu -arch=sm_80 -o old/b; cp old/b /bin/true new; ln -s a.so.2 new/lib/a.so
      echo '{"name": "p"}' >new/index.json
      (cd new; cmake -E tar cf ../new.whl --format=zip .; cmake -E tar cf ../pkg-p.tar.zst --zstd .; tar cJf ../new.tar.xz .)
      cmake -E tar cf new.conda --format=zip pkg-p.tar.zst; head -c 3000 new.tar.xz >cut.tar.xz)")
                .status,
            0);
  for (const char* file : {"new", "new.whl", "new.conda", "new.tar.xz"}) {
    const Printed printed = Warpwatch({"diff", "old", file});
    EXPECT_EQ(printed.status, 1) << file << printed.err;
    EXPECT_THAT(printed.out, AllOf(HasSubstr("dropped archs     sm_70"),
                                   HasSubstr("In all: 1 at risk, 1 same code;")));
  }
  EXPECT_THAT(Warpwatch({"diff", "old", "new.whl", "--arch", "80"}).out,
              AllOf(HasSubstr("decay"), Not(HasSubstr("sm_70"))));
  EXPECT_THAT(Warpwatch({"diff", "old", "new", "--arch", "sm_70"}).err,
              HasSubstr("new has no machine code for sm_70; it has sm_80"));
  EXPECT_THAT(Warpwatch({"diff", "old", "new.conda", "--kernel", "decay"}).out, HasSubstr("DFMA"));
  EXPECT_EQ(Warpwatch({"diff", "old", "cut.tar.xz"}).status, 2);
}

TEST_F(Diff, NoKernelOfAPackageIsLostOrPairedWithAnotherLibrarys) {
  Write("k.cu", "__global__ void NAME(float* x) { x[threadIdx.x] *= RATE; }");
  ASSERT_EQ(Shell(R"(build() { nvcc k.cu -DNAME=$1 -DRATE=$2 -arch=$3 -fatbin -o $4; }
      mkdir old new && build hot 0.1f sm_80 good && build hot 0.1 sm_80 bad &&
      cp good old/liba.so.1 && cp bad old/libb.so.1 && cp bad new/liba.so.2 && cp good new/libb.so.2 &&
      build cold 0.1f sm_80 old/c.o && build cold 0.1 sm_80 new/c.o &&
      build jitted 0.1f compute_80 old/libj.so && cp old/libj.so new)")
                .status,
            0);
  EXPECT_THAT(
      Shell("warpwatch diff old new --arch sm_80").out,
      AllOf(HasSubstr("2: cold, hot [liba #1]"),
            HasSubstr("1 kernel that the build compiled to PTX"), HasSubstr("--arch sm_80")));
  EXPECT_THAT(Shell("warpwatch diff old new --arch sm_80,sm_90").err,
              HasSubstr("neither file has machine code for sm_90"));
}

TEST_F(Diff, WaitsAreCountedAndMoreArithmeticIsAHighRiskOnEveryArch) {
  Write("k.cu", R"(__global__ void gather(const int* in, int* out, int n) {
      int sum = 0;
      #pragma unroll 1
      for (int i = threadIdx.x; i < n; i += 4) {
        const int a = in[i], b = in[CHAINED ? a : i + n], c = in[CHAINED ? b : i + 2 * n];
        sum += a * b + (CHAINED ? c % n : c);
      }
      out[threadIdx.x] = sum; })");
  ASSERT_EQ(Shell(R"(for v in 0 1; do nvcc -fatbin k.cu -DCHAINED=$v -o $v \
      $(printf -- '-gencode arch=compute_70,code=sm_%s ' 70 86 90); done)")
                .status,
            0);
  const Printed printed = Shell("warpwatch diff 0 1 --fail-on high-risk --format json");
  EXPECT_EQ(printed.status, 1);
  const auto report = printed.As<v1::GetReportResponse>();
  ASSERT_EQ(report.comparisons_size(), 3);
  for (const v1::Comparison& comparison : report.comparisons()) {
    EXPECT_EQ(comparison.kernels(0).base().schedule().memory_waits(), 8) << comparison.arch();
    EXPECT_EQ(comparison.kernels(0).candidate().schedule().memory_waits(), 24) << comparison.arch();
    EXPECT_EQ(comparison.kernels(0).risk(), v1::RISK_HIGH) << comparison.arch();
  }
  EXPECT_EQ(report.candidates(0).topics(0).kind(), "high_risk");
  EXPECT_EQ(Shell("warpwatch diff 0 1").status, 0);
  EXPECT_THAT(Shell("warpwatch diff 1 0").out, HasSubstr("improved          gather"));
}

TEST_F(Diff, EveryKindOfBinaryGivesTheSameKernelsAndTheirCode) {
  Write("k.cu",
        "__global__ void decay(float* x) {\n  x[threadIdx.x] = exp(RATE * x[threadIdx.x]);\n}\nint "
        "main() { decay<<<1, 1>>>(0); }");
  ASSERT_EQ(Shell(R"(set -e; build() { nvcc -arch=sm_80 -lineinfo k.cu "$@"; }
      build -DRATE=0.5f -cubin -o old
      build -DRATE=0.5f -o old-program
      build -DRATE=0.5 -c -Xfatbin=-compress-all -Xcompiler=-fPIC -o k.o
      ar rc k.a k.o; nvcc -arch=sm_80 -shared k.o -o k.so
      build -DRATE=0.5 -rdc=true -Xptxas=-v -Xnvlink=-v -o program 2>log)")
                .status,
            0);
  for (const char* file : {"k.o", "k.a", "k.so", "program"}) {
    const Printed printed = Warpwatch({"diff", "old", file});
    EXPECT_EQ(printed.status, 1) << file;
    EXPECT_THAT(printed.out,
                AllOf(HasSubstr("high risk  decay"), HasSubstr("FP64 instructions appeared"),
                      Not(HasSubstr("added"))))
        << file;
  }
  EXPECT_THAT(Warpwatch({"diff", "old", "old-program"}).out, HasSubstr("same code  decay"));
  EXPECT_THAT(Warpwatch({"diff", "log", "program"}).out, HasSubstr("not measured  decay"));
  EXPECT_THAT(Warpwatch({"diff", "old-program", "k.so", "--kernel", "decay"}).out,
              AllOf(testing::ContainsRegex(R"(\+ DFMA [^k]*k.cu:2)"),
                    testing::ContainsRegex(R"(\+ cvt.f64.f32 [^k]*k.cu:2)")));
}

TEST_F(Diff, WhatCannotBeComparedGetsItsCause) {
  Write("empty", "");
  Write("quiet", "[100%] Built target solver\n");
  Write("times.json", R"({"benchmarks": [{"name": "a", "real_time": 1}]})");
  Write("k.cu", "__global__ void k() {}");
  ASSERT_EQ(
      Shell("nvcc -c -arch=compute_80 k.cu -o ptx.o && nvcc -cubin k.cu -o k && head -c 900 k >cut")
          .status,
      0);
  for (const auto& [file, cause] :
       std::map<std::string, std::string>{{"empty", "2>&1"},
                                          {"quiet", "-Xptxas -v"},
                                          {"ptx.o", "holds PTX and no machine code"},
                                          {"cut", "cut short"},
                                          {"/bin/sh", "no GPU machine code"},
                                          {"times.json", "times.json has times"},
                                          {"$LOGS/recent.log", "no arch in common"},
                                          {"$LOGS/visual-studio.log", "no kernel in common"}}) {
    const Printed printed = Shell("warpwatch diff $LOGS/bt-6.5.log " + file +
                                  " 2>&1 | tr '\\n' ' '; exit ${PIPESTATUS[0]}");
    EXPECT_EQ(printed.status, 2);
    EXPECT_THAT(printed.out, HasSubstr(cause));
  }
}

TEST_F(Diff, ALogOfAFailedBuildIsNeverAPass) {
  Write("failed", Must(ReadFile(SourceFile("tests/fixtures/logs/bt-6.5.log"))) +
                      "make: *** [Makefile:4: bt] Error 1\n");
  const Printed printed = Shell("warpwatch diff $LOGS/bt-6.5.log failed");
  EXPECT_EQ(printed.status, 1);
  EXPECT_THAT(printed.out, HasSubstr("failed is of a build that failed: make: ***"));
  EXPECT_EQ(Shell("warpwatch diff $LOGS/bt-6.5.log failed --kernel 834").status, 1);
  EXPECT_EQ(Shell("warpwatch diff failed $LOGS/bt-6.5.log").status, 2);
}

TEST_F(Diff, ABinaryAgreesWithItsOwnLogAndWithCuobjdump) {
  Write("k.cu", R"(
    __global__ void __launch_bounds__(128) Fill(float* x) {
      __shared__ float tile[7000];
      tile[threadIdx.x] = x[0];
      asm volatile("bar.sync 15;");
      x[threadIdx.x] = tile[int(x[1])];
    })");
  ASSERT_EQ(Shell("nvcc -arch=sm_90 -cubin -Xptxas=-v k.cu -o k 2>log && "
                  "cuobjdump -res-usage k >usage && nvcc -arch=sm_90 -dc k.cu && "
                  "cuobjdump -res-usage k.o >unlinked")
                .status,
            0);
  for (const char* pair : {"log k", "k log", "usage k", "k usage", "usage log", "unlinked k.o"}) {
    const Printed printed = Shell(fmt::format("warpwatch diff {} --format json", pair));
    EXPECT_EQ(printed.status, 0) << pair;
    const auto report = printed.As<v1::GetReportResponse>();
    const v1::KernelComparison& row = report.comparisons(0).kernels(0);
    EXPECT_THAT(row.findings(), IsEmpty()) << pair;
    EXPECT_EQ(row.base().occupancy(), row.candidate().occupancy()) << pair;
  }
}

TEST_F(Diff, ResultsAreFoundAfterOtherOutputAndImportedUnderTheirOwnGpus) {
  Write("run.txt", R"(Found 2 devices.
    {"devices": [{"id": 0, "name": "NVIDIA H100"}, {"id": 1, "name": "NVIDIA L4"}],
     "benchmarks": [{"name": "saxpy", "states": [
       {"device": 0, "summaries": [{"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "1"}]}]},
       {"device": 1, "summaries": [{"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "6"}]}]}]}]})");
  const std::string import = "warpwatch import run.txt --suite s --date 2026-03-01 --gpu ";
  EXPECT_THAT(Shell(import + "A100").err, HasSubstr("leave out --gpu"));
  ASSERT_EQ(Shell(import + "H100").status, 0);
  const auto history = Shell("warpwatch history s --format json").As<v1::GetHistoryResponse>();
  std::map<std::string, double> seconds;
  for (const v1::TimeSeries& series : history.series())
    seconds[series.track().gpu()] = series.points(0).figures().value();
  EXPECT_THAT(seconds, ElementsAre(testing::Pair("H100", 1), testing::Pair("NVIDIA L4", 6)));
}

}  // namespace
}  // namespace warpwatch
