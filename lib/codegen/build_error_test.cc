#include "lib/codegen/log_reports.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

std::string FirstBuildError(const std::string& log) { return ReadLogReports(log, "").build_error; }

TEST(BuildError, IsFoundForEachCompilerLinkerAndBuildTool) {
  for (const std::string line : {
           "k.cu(12): error: identifier \"x\" is undefined",
           "k.cu(12): error #20014-D: calling a __host__ function is not allowed",
           "1>k.cc(12,3): error C2065: 'x': undeclared identifier",
           "2 errors detected in the compilation of \"k.cu\".",
           "k.cu:1:10: fatal error: nope.h: No such file or directory",
           "collect2: error: ld returned 1 exit status",
           "g++-12: fatal error: Killed signal terminated program cc1plus",
           "nvcc fatal   : Unsupported gpu architecture 'compute_70'",
           "nvcc error   : 'ptxas' died due to signal 9 (Kill signal)",
           "ptxas error   : Entry function 'k' uses too much shared data",
           "ptxas k.ptx, line 7; error   : Unknown symbol 'x'",
           "nvlink error   : Undefined reference to '_Z1fv' in 'k.o'",
           "error   : Undefined reference to 'f' in 'k.ptx'",
           "#9 41.27 gmake[2]: *** [Makefile:4: k.o] Error 137",
           "ninja: build stopped: interrupted by user.",
           "FAILED: [code=1] k.cubin",
           "/usr/bin/ld: cannot find -lfoo: No such file or directory",
           "LLVM ERROR: out of memory",
           "scons: *** [k.o] Error 1",
           "error: command '/usr/local/cuda/bin/nvcc' failed with exit code 1",
           "error: failed to run custom build command for `kernels`",
       }) {
    EXPECT_EQ(FirstBuildError("[1/2] Building k.o\n" + line + "\nmake: *** [all] Error 2\n"), line);
  }
  EXPECT_EQ(FirstBuildError("\x1b[01mk.cu(1)\x1b[0m: \x1b[31merror\x1b[0m: no"),
            "k.cu(1): error: no");
}

TEST(BuildError, AProcessThatFailedNeedNotBeTheBuild) {
  for (const std::string line : {
           "Killed",
           "Segmentation fault (core dumped)",
           "build.sh: line 3:  412 Killed                  nvcc -c k.cu",
           "##[error]Process completed with exit code 2.",
           "ERROR: Job failed: exit code 1",
       }) {
    const LogReports reports = ReadLogReports("Killed 3 stale servers\n" + line + "\n", "");
    EXPECT_EQ(reports.process_failure, line);
    EXPECT_EQ(reports.build_error, "");
  }
}

TEST(BuildError, IsNotJustAnyMentionOfAnError) {
  EXPECT_EQ(FirstBuildError("nvcc -Werror all-warnings -c error.cu -o error.o\n"
                            "error.cu(3): warning #177-D: variable \"error\" was never referenced\n"
                            "    printf(\"error: %d\", error);\n"
                            "ptxas info    : Function properties for _Z5errorv\n"
                            "-- Performing Test HAS_FLAG - Failed\n"
                            "make: [Makefile:9: clean] Error 1 (ignored)\n"
                            "    0 Error(s)\n"
                            "max error: 1e-7\n"),
            "");
}

}  // namespace
}  // namespace warpwatch
