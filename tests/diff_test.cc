#include "tests/support/test_farm.h"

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
                AllOf(HasSubstr("at risk  decay"), HasSubstr("FP64 instructions appeared"),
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

}  // namespace
}  // namespace warpwatch
