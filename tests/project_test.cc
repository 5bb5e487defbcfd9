#include "tests/support/test_farm.h"

#include <algorithm>
#include "tests/support/require_sandbox.h"
#include "worker/task/sandbox.h"

namespace warpwatch {
namespace {

// Projects with builds of their own, unedited.
class Projects : public FarmTest {
 protected:
  static constexpr char kMain[] = R"(
    #include <cstdio>
    __global__ void k(float* x) { x[0] *= x[1]; }
    int main() { k<<<1, 1>>>(nullptr); std::printf("built by %d\n", __CUDACC_VER_MINOR__); })";

  void WriteMakeProject(const std::string& recipe, const std::string& more = "") {
    Write("p/a.cu", kMain);
    Write("p/Makefile", "app: a.cu\n\t" + recipe + "\n");
    Write("p/warpwatch.toml", "[[build]]\nname = 'p'\ncommand = 'make'\noutputs = 'app'\n" + more);
  }

  void Git(const std::string& arguments) {
    const Printed printed =
        Shell("git -C p -c user.name=a -c user.email=a@example.org " + arguments);
    ASSERT_EQ(printed.status, 0) << printed.err;
  }
};

TEST_F(Projects, AMakefilesArchIsReplacedAndItsLeftOversAreRebuilt) {
  AddGpuWorker("gpu");
  WriteMakeProject(
      "nvcc -gencode arch=compute_35,code=sm_35 a.cu -o app && strip app && nvcc -c other.cu",
      "[[benchmark]]\nname = 'run'");
  Write("p/other.cu", "__global__ void elsewhere() {}");
  Write("p/app", "stale");
  const Submitted job = Submit({"p", "--toolkit", "12.4,12.6", "--rounds", "1"});
  const v1::Comparison& comparison = job.Of("run", "12.6");
  ASSERT_EQ(comparison.kernels_size(), 1) << job.report.DebugString();
  EXPECT_TRUE(comparison.kernels(0).has_same_code());
  EXPECT_THAT(Warpwatch({"show", "1"}).out, HasSubstr("-gencode arch=compute_35,code=sm_35"));
  EXPECT_THAT(Warpwatch({"logs", "1"}).out,
              AllOf(HasSubstr("built by 4"), HasSubstr("built by 6")));
}

TEST_F(Projects, WhatTheUserBuiltBeforeIsBuiltAgainAndWhatHasNoRuleIsKept) {
  Write("p/a.cu", kMain);
  Write("p/Makefile", "app: lib.a vendor.o\n\tnvcc $^ -o $@\nlib.a: a.cu\n\tnvcc -lib $< -o $@\n");
  Write("p/warpwatch.toml", "[[build]]\nname = 'p'\ncommand = 'make'");
  Shell("cd p; g++ -c -x c++ /dev/null -o vendor.o; touch lib.a; cp /bin/true app");
  EXPECT_TRUE(Submit({"p", "--toolkit", "12.6"}).Kernel("", "k").has_base());
}

TEST_F(Projects, TheOldFindCudaGoesThroughTheShim) {
  Write("p/a.cu", kMain);
  Write("p/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.10)\nproject(p CXX)\nfind_package(CUDA "
        "REQUIRED)\ncuda_add_executable(app a.cu)");
  Warpwatch({"init", "p"});
  const Submitted job = Submit({"p", "--toolkit", "12.6"});
  ASSERT_EQ(job.status, 0) << job.report.DebugString();
  EXPECT_TRUE(job.Kernel("", "k").has_base());
}

TEST_F(Projects, APrepareStepThatCompilesIsNotShared) {
  WriteMakeProject("nvcc got.o -o app", "prepare = 'nvcc -c a.cu -o got.o'");
  EXPECT_EQ(Submit({"p", "--toolkit", "12.4,12.6"}).Of("p", "12.6").verdict(),
            v1::VERDICT_SAME_CODE);
}

TEST_F(Projects, ARevisionHasItsOwnCommitOfASubmodule) {
  Write("p/a.cu", "#include \"sub/k.h\"");
  Git("init");
  Git("init sub");
  for (const std::string name : {"before", "after"}) {
    Write("p/sub/k.h", "__global__ void " + name + "() {}");
    for (const std::string step : {"-C sub add .", "-C sub commit -m x", "add .", "commit -m x"})
      Git(step);
  }
  const Submitted job = Submit({"p/a.cu", "--toolkit", "12.6", "--rev", "HEAD~1,HEAD"});
  EXPECT_EQ(job.Kernel("HEAD", "before").verdict(), v1::VERDICT_REMOVED);
}

TEST_F(Projects, AHardCodedUsrLocalCudaIsTheVariantsToolkit) {
  REQUIRE_SANDBOX(Sandbox::UnavailableReason());
  WriteMakeProject(
      "/usr/local/cuda/bin/nvcc -c a.cu && g++ a.o -L/usr/local/cuda/lib64 -lcudart_static -o app");
  const Submitted job = Submit({"p", "--toolkit", "12.4,12.6", "--arch", "sm_80,sm_90"});
  ASSERT_EQ(job.report.comparisons_size(), 2);
  for (const v1::Comparison& comparison : job.report.comparisons()) {
    EXPECT_EQ(comparison.verdict(), v1::VERDICT_SAME_CODE) << comparison.DebugString();
  }
}

TEST_F(Projects, ABuildThatEscapesToAnotherCompilerOrRuntimeSaysSo) {
  const std::string other = RealPath(TestToolkit("12.4"));
  WriteMakeProject(ShellJoin({other + "/bin/nvcc", "-ccbin", TestHostCompiler()}) + " a.cu -o app");
  const Submitted compiler = Submit({"p", "--toolkit", "12.6"});
  EXPECT_EQ(compiler.status, 3);
  EXPECT_THAT(compiler.Of("p", "").base().reason(), HasSubstr("app was compiled by an nvcc 12.4."));

  WriteMakeProject("nvcc -c a.cu && g++ a.o " + ShellJoin({other}) +
                   "/targets/*/lib/libcudart_static.a -s -o app");
  const Submitted runtime = Submit({"p", "--toolkit", "12.4,12.6"});
  EXPECT_EQ(runtime.Of("p", "12.6").base().state(), v1::SIDE_STATE_COMPILED);
  EXPECT_THAT(runtime.Of("p", "12.6").candidate().reason(),
              HasSubstr("another toolkit's CUDA runtime"));
}

TEST_F(Projects, InitStartsACMakeProjectWithASharedLibraryAndSeparateCompilation) {
  AddGpuWorker("gpu");
  Write("p/CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.24)
    set(CMAKE_CUDA_ARCHITECTURES native)
    project(p CXX CUDA)
    find_package(CUDAToolkit REQUIRED)
    add_library(parts SHARED src/a.cu src/b.cu)
    set_target_properties(parts PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_RUNTIME_LIBRARY Shared)
    add_executable(app main.cpp)
    target_link_libraries(app parts CUDA::cudart))");
  Write("p/src/a.cu",
        "__device__ float far(float*);\n__global__ void k(float* x) { *x = far(x); }\n"
        "int Version() { k<<<1, 1>>>(nullptr); return __CUDACC_VER_MINOR__; }");
  Write("p/src/b.cu",
        "__device__ float far(float* x) { float t[50];\n"
        "for (int i = 0; i < 50; ++i) t[i] = x[i]; return t[int(*x)]; }");
  Write(
      "p/main.cpp",
      "#include <cstdio>\nint Version();\nint main() { std::printf(\"built by %d\", Version()); }");
  EXPECT_THAT(Warpwatch({"init", "p"}).out, HasSubstr("1 build and 1 benchmark"));
  EXPECT_EQ(Warpwatch({"init", "p"}).status, 2);
  const Submitted job = Submit({"p", "--toolkit", "12.4,12.6", "--rounds", "1"});
  const std::string logs = Warpwatch({"logs", "last"}).out;
  ASSERT_THAT(logs, AllOf(HasSubstr("built by 4"), HasSubstr("built by 6")));
  EXPECT_GE(job.Kernel("12.6", "k").candidate().stack_bytes(), 200U);
  EXPECT_THAT(job.Of("app", "12.6").differences(), testing::SizeIs(1));
}

TEST_F(Projects, InitShowsAnOlderToolkitsFailureIfItIsAnother) {
  environment_["WARPWATCH_TOOLKITS"] += ":" + TestToolkit("13.0").string();
  Write("p/a.cu",
        "#if __CUDACC_VER_MAJOR__ > 12\n#error too new\n#else\n#error too old\n#endif\nint main() "
        "{}");
  EXPECT_THAT(Warpwatch({"init", "p"}).out, AllOf(HasSubstr("too new"), HasSubstr("too old")));
}

TEST_F(Projects, InitLeavesOutWhatFailsAndSaysWhy) {
  AddGpuWorker("gpu");
  Write("top/common/k.cuh", "__global__ void k(float* x) { x[0] *= x[1]; }");
  Write("top/p/good/Makefile", "all:\n\tnvcc a.cu -o app\n\tnvcc a.cu -DFAIL=1 -o picky");
  Write("top/p/good/a.cu",
        "#include \"../../common/k.cuh\"\n#ifndef FAIL\n#define FAIL 0\n#endif\nint main() { "
        "return FAIL; }");
  Write("top/p/bad/Makefile", "all:\n\tnvcc a.cu");
  Write("top/p/bad/a.cu", "#include <absent.h>");
  EXPECT_THAT(Warpwatch({"init", "top/p", "--toolkit", "12.6"}).out,
              AllOf(HasSubstr("1 build and 1 benchmark"), HasSubstr("bad is left out"),
                    HasSubstr("picky is left out")));
  EXPECT_THAT(Shell("cat top/p/warpwatch.toml").out,
              HasSubstr("# Install the package that has absent.h"));
  const Submitted job = Submit({"top/p", "--toolkit", "12.4,12.6", "--rounds", "1"});
  EXPECT_EQ(job.Of("app", "12.6").candidate().state(), v1::SIDE_STATE_TIMED);
  EXPECT_THAT(Warpwatch({"init", "top/p/bad"}).out,
              AllOf(HasSubstr("does not build"), HasSubstr("Install the package")));
}

TEST_F(Projects, InitFindsTheToolkitThatAProjectStillNeeds) {
  Write("solver/cuda/Makefile", "all:\n\tnvcc a.cu -o app");
  Write("solver/cuda/a.cu",
        std::string("#if __CUDACC_VER_MAJOR__ > 12\n#error no\n#endif\n") + kMain);
  EXPECT_THAT(Warpwatch({"init", "solver/cuda"}).out,
              AllOf(HasSubstr("does not build with 13.0"), HasSubstr("--toolkit 12.6.85,13.0")));
  EXPECT_THAT(Shell("cat solver/cuda/warpwatch.toml").out, HasSubstr("\"solver-cuda\""));
}

TEST_F(Projects, AnArchThatTheNewestToolkitLacksIsNoticedByInitAndCanFailAGate) {
  Write("p/Makefile", "all:\n\tnvcc -arch=sm_70 a.cu -o app");
  Write("p/a.cu", kMain);
  EXPECT_THAT(Warpwatch({"init", "p"}).out, HasSubstr("does not build with 13.0"));
  EXPECT_THAT(Shell("rm p/warpwatch.toml && warpwatch init p --toolkit 13.0").out,
              HasSubstr("cannot build the project's own sm_70"));
  EXPECT_EQ(Submit({"p", "--toolkit", "12.6,13.0", "--fail-on", "broken"}).status, 0);
  EXPECT_EQ(Submit({"p", "--toolkit", "12.6,13.0", "--fail-on", "dropped-arch"}).status, 1);
  EXPECT_THAT(Warpwatch({"sweep", "add", "p", "--arch", "own"}).err,
              HasSubstr("cannot use --arch own"));
}

TEST_F(Projects, APartOfASuiteRunsAloneAndEditingABudgetCompilesNothing) {
  Write("p/a.cu", kMain);
  Write("p/b.cu", "oops");
  const std::string manifest =
      "[[build]]\nname = 'a'\nsources = 'a.cu'\n[[build]]\nname = 'b'\nsources = 'b.cu'\n"
      "[[benchmark]]\nname = 'run'\nbuild = 'a'\n";
  Write("p/warpwatch.toml", manifest);
  EXPECT_EQ(Submit({"p", "--toolkit", "12.6", "--build", "a"}).status, 0);
  Write("p/warpwatch.toml", manifest + "[[budget]]\nregisters = 1");
  EXPECT_EQ(Submit({"p", "--toolkit", "12.6", "--benchmark", "run"}).status, 1);
  EXPECT_THAT(Warpwatch({"show", "last"}).out,
              AllOf(HasSubstr("Job 2"), HasSubstr("0 builds compiled")));
  EXPECT_THAT(Warpwatch({"submit", "p", "--benchmark", "rum"}).err, HasSubstr("run"));
}

TEST_F(Projects, OwnArchsAreAllComparedAndTheSummaryNamesWhatIsDroppedOrNew) {
  WriteMakeProject(
      "nvcc -gencode arch=compute_70,code=sm_70 -gencode arch=compute_80,code=sm_80 a.cu -o app");
  Write("p/a.cu",
        std::string("#if __CUDACC_VER_MAJOR__ == 13\n#warning too new\n#endif\n") + kMain);
  const Submitted job = Submit({"p", "--toolkit", "12.6,13.0", "--arch", "own"});
  std::set<std::string> archs;
  for (const v1::Comparison& comparison : job.report.comparisons()) archs.insert(comparison.arch());
  EXPECT_THAT(archs, ElementsAre("sm_70", "sm_80"));
  EXPECT_THAT(FirstLines(Warpwatch({"show", "last"}).out, 5),
              AllOf(testing::ContainsRegex("dropped archs .*_70"),
                    testing::ContainsRegex("new warnings .*too new")));
}

TEST_F(Projects, AnOwnArchThatARevisionNoLongerNamesIsDropped) {
  const std::string rule = "all:\n\tnvcc a.cu -o app -gencode arch=compute_90,code=sm_90";
  WriteMakeProject("");
  Write("p/a.cu", kMain);
  Write("p/Makefile", rule + " -gencode arch=compute_80,code=sm_80");
  Git("init -b main");
  Git("add .");
  Git("commit -m one");
  Write("p/Makefile", rule);
  const Printed printed = Warpwatch({"submit", "p", "--rev", "main", "--arch", "own", "--toolkit",
                                     "12.6", "--fail-on", "dropped-arch"});
  EXPECT_EQ(printed.status, 1) << printed.err;
  EXPECT_THAT(printed.out, AllOf(HasSubstr("dropped archs     sm_80"), HasSubstr("k for sm_80")));
}

TEST_F(Projects, ThreeDotsCompareWithTheMergeBase) {
  const auto commit = [&](const std::string& kernel) {
    Write("p/a.cu", "__global__ void " + kernel + "() {}");
    Git("add .");
    Git("commit -m x");
  };
  Write("p/a.cu", "");
  Git("init -b main");
  commit("forked");
  Git("branch topic");
  commit("later");
  Git("checkout topic");
  commit("mine");
  const Submitted job = Submit({"p/a.cu", "--toolkit", "12.6", "--rev", "main...HEAD"});
  EXPECT_EQ(job.Kernel("HEAD", "forked").verdict(), v1::VERDICT_REMOVED);
  EXPECT_EQ(job.report.comparisons(0).kernels_size(), 2);
}

TEST_F(Projects, AFailedBuildShowsItsErrorAndAMissingOutputIsNamed) {
  WriteMakeProject("seq 100; nvcc a.cu -Dk=1 -o app");
  EXPECT_THAT(Submit({"p", "--toolkit", "12.6"}).Of("p", "").base().output(),
              HasSubstr("a.cu(3): error"));
  WriteMakeProject("nvcc a.cu -o ap");
  EXPECT_THAT(Submit({"p", "--toolkit", "12.6"}).Of("p", "").base().output(),
              HasSubstr("did not make app; did you mean ap?"));
}

TEST_F(Projects, PrepareRunsOnceForAllVariantsAndAloneMayUseTheNetwork) {
  environment_["WARPWATCH_ALLOW_NETWORK"] = "1";
  WriteMakeProject(
      "readlink /proc/self/ns/net; nvcc -include got.h a.cu -o app",
      "prepare = 'readlink /proc/self/ns/net; cp list got.h'\nprepare_inputs = 'list'");
  Write("p/list", "");
  EXPECT_EQ(Submit({"p", "--toolkit", "12.4,12.6"}).status, 0);
  Write("p/a.cu", std::string(kMain) + "\n");
  EXPECT_EQ(Submit({"p", "--toolkit", "12.6"}).status, 0);
  const Strings networks =
      Split(Shell("(warpwatch logs 1; warpwatch logs 2) | grep ^net:").out, "\n");
  ASSERT_EQ(networks.size(), 4U);
  const std::string own = fs::read_symlink("/proc/self/ns/net");

  EXPECT_EQ(std::ranges::count(networks, own), Sandbox::UnavailableReason().empty() ? 1 : 4);
}

TEST_F(Projects, RevisionsAndUncommittedWorkAreVariants) {
  const auto source = [](int size) { return fmt::format("#define SIZE {}\n", size); };
  Write("p/src/a.cu",
        "#include \"../size.h\"\n__global__ void k(int* x) { __shared__ int s[SIZE]; "
        "s[*x] = 1; __syncthreads(); *x = s[x[1]]; }");
  Write("p/size.h", source(10));
  Git("init -b main");
  Git("add .");
  Git("commit -m one");
  Git("checkout -b change");
  Write("p/size.h", source(20));
  Git("commit -am two");
  Write("p/size.h", source(30));
  Write("p/warpwatch.toml", "[[build]]\nname = 'a'\nsources = 'src/a.cu'");
  for (const char* path : {"p", "p/src/a.cu"}) {
    const Submitted job = Submit({path, "--toolkit", "12.6", "--rev", "main,HEAD,."});
    EXPECT_EQ(job.Kernel("HEAD", "k").base().shared_bytes(), 40U);
    EXPECT_EQ(job.Kernel("HEAD", "k").candidate().shared_bytes(), 80U);
    EXPECT_EQ(job.Kernel("working tree", "k").candidate().shared_bytes(), 120U);
    EXPECT_THAT(job.Of("a", "HEAD").differences(0).from(), testing::StartsWith("main ("));
  }
  const std::string commit(Trim(Shell("git -C p rev-parse HEAD").out));
  EXPECT_EQ(
      Submit({"p", "--toolkit", "12.6", "--rev", commit}).Of("a", "working tree").base().label(),
      commit.substr(0, 12));
  EXPECT_THAT(Warpwatch({"submit", "p", "--rev", "mian"}).err,
              HasSubstr("knows no revision \"mian\""));
  EXPECT_EQ(Shell("git -C p status --short").out, " M size.h\n?? warpwatch.toml\n");
}

TEST_F(Projects, KernelsInFatbinsCubinsAndPtxAreComparedWithTheirCode) {
  Write("p/k.cu", R"(
    #ifndef N
    #define N 4
    #endif
    extern "C" __global__ void NAME(float* p, int n) {
      float a[N];
      for (int i = 0; i < N; i++) a[i] = p[i];
      for (int r = 0; r < n; r++)
        for (int i = 0; i < N; i++) a[i] = a[i] * a[(i + 1) % N] + 1;
      for (int i = 0; i < N; i++) p[i] = a[i];
    })");
  Write("p/a.cu", kMain);
  Write("p/warpwatch.toml", R"toml([[build]]
name = 'p'
command = '''set -e
nvcc a.cu -o app
nvcc --fatbin -DNAME=in_fatbin k.cu
nvcc -ptx -DNAME=in_ptx k.cu -o embedded.ptx && rm embedded.ptx
nvcc -ptx -DNAME=by_ptxas k.cu && ptxas --gpu-name sm_80 -O3 k.ptx && test -f elf.o
sed s/by_ptxas/generated/ k.ptx >generated.ptx
''')toml");
  const Submitted job = Submit({"p", "--toolkit", "12.6", "--flags", "", "--flags", "-DN=40"});
  EXPECT_EQ(job.Of("p", "-DN=40").kernels_size(), 5) << job.report.DebugString();
  for (const char* name : {"in_fatbin", "in_ptx", "by_ptxas", "generated"}) {
    const v1::KernelComparison& kernel = job.Kernel("-DN=40", name);
    EXPECT_GT(kernel.candidate().registers(), 40U) << name;
    EXPECT_GT(kernel.candidate().code_bytes(), kernel.base().code_bytes()) << name;
  }
}

TEST_F(Projects, AStaticLibrarysKernelIsComparedAndBrokenIfMakeIgnoresItsError) {
  Write("p/a.cu", kMain);
  Write("p/lib.cu", "__global__ void in_library(int* x) { *x = N; }");
  Write("p/Makefile", "all:\n\t-nvcc -lib lib.cu -o libk.a\n\tnvcc a.cu -o example\n");
  Write("p/warpwatch.toml", "[[build]]\nname = 'p'\ncommand = 'make'\n");
  const Submitted job = Submit(
      {"p", "--toolkit", "12.6", "--flags", "-DN=1", "--flags", "-DN=2", "--flags", "-DN=oops"});
  EXPECT_EQ(job.Kernel("-DN=2", "in_library").verdict(), v1::VERDICT_CHANGED_CODE);
  const v1::KernelComparison& lost = job.Kernel("-DN=oops", "in_library");
  ASSERT_EQ(lost.verdict(), v1::VERDICT_BROKEN);
  EXPECT_THAT(lost.findings(0).text(), HasSubstr("nvcc failed on lib.cu"));
  const Printed on_both_sides =
      Warpwatch({"submit", "p", "--toolkit", "12.6", "--flags", "-DN=oops", "--flags", "-DN=oh"});
  EXPECT_THAT(on_both_sides.out, HasSubstr("1 comparison with an error in a build"));
}

TEST_F(Projects, AnOutputFolderThatHoldsTheSourcesKeepsThem) {
  Write("p/src/k.cu", "__global__ void k() {}");
  Write("p/src/k.cubin", "stale");
  Write("p/src/Makefile", "k.cubin: k.cu\n\tnvcc -cubin k.cu\n");
  Write("p/warpwatch.toml", "[[build]]\nname = 'p'\ncommand = 'make -C src'\noutputs = 'src'");
  EXPECT_TRUE(Submit({"p", "--toolkit", "12.6"}).Kernel("", "k").has_base());
}

TEST_F(Projects, APrepareStepThatLooksAtTheToolkitRunsForEach) {
  Write("p/k.cu", "#include \"seen.h\"\nstatic_assert(SEEN == __CUDACC_VER_MINOR__, \"\");");
  Write("p/warpwatch.toml", R"toml([[build]]
name = 'asks'
prepare = '''nvcc --version | sed -n 's/.*release 12.\([0-9]*\).*/#define SEEN \1/p' >seen.h'''
command = 'nvcc -cubin k.cu'
[[build]]
name = 'reads'
prepare = '''sed -n 's/^#define CUDA_VERSION 120\(.\)0/#define SEEN \1/p' $CUDA_HOME/include/cuda.h >seen.h'''
command = 'nvcc -cubin k.cu'
)toml");
  const Submitted job = Submit({"p", "--toolkit", "12.4,12.6"});
  for (const char* name : {"asks", "reads"}) {
    EXPECT_EQ(job.Of(name, "12.6").base().state(), v1::SIDE_STATE_COMPILED) << name;
    EXPECT_EQ(job.Of(name, "12.6").candidate().state(), v1::SIDE_STATE_COMPILED) << name;
  }
}

}  // namespace
}  // namespace warpwatch
