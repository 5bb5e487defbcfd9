#include "worker/build/kernel_selection.h"

#include "tests/support/shim_folder.h"

namespace warpwatch {
namespace {

std::string EmptyKernel(const std::string& name) {
  return fmt::format(R"(extern "C" __global__ void {}() {{}})", name);
}

// Runs the script as a project's own build, whose only output is the file out.o.
v1::BuildResult ResultOf(const ShimFolder& folder, const std::string& script,
                         const std::string& arch = "sm_90") {
  RemoveAll(folder.path() / "calls");
  folder.RunWithShim(script, arch);
  const RecordedCalls calls = ListCalls(folder.path());
  v1::BuildResult result;
  FileMap artifact;
  AddCalls(calls, result, artifact);
  ReportFailedCalls(calls, result);
  ReportDroppedArchs(folder.toolkit(), result);
  Must(
      SelectKernels(calls, ShimFolder::Spec(arch), {{"out.o", folder.source() / "out.o"}}, result));
  return result;
}

Strings NamesAndSources(const v1::BuildResult& result) {
  Strings names;
  for (const v1::CompiledKernel& kernel : result.kernels())
    names.push_back(kernel.mangled_name() + " " + kernel.source());
  return names;
}

TEST(KernelSelection, EveryKernelIsKeptOrLeftOutWithItsReason) {
  const ShimFolder folder("12.6", {{"app.cu", EmptyKernel("in_program")},
                                   {"module.cu", EmptyKernel("loaded")},
                                   {"test.cu", EmptyKernel("unlinked")},
                                   {"jit.cu", EmptyKernel("unassembled")},
                                   {"meson-private/sanitycheckcuda.cu", EmptyKernel("probe")}});
  const v1::BuildResult result = ResultOf(folder, R"(
    nvcc -cubin meson-private/sanitycheckcuda.cu
    nvcc -c app.cu -o out.o
    nvcc -c test.cu
    nvcc -fatbin module.cu -o a.fatbin
    nvcc -cubin module.cu -o b.cubin
    nvcc -ptx jit.cu)");
  EXPECT_THAT(NamesAndSources(result),
              ElementsAre("in_program app.cu", "loaded module.cu in a.fatbin",
                          "loaded module.cu in b.cubin"));
  for (const v1::CompiledKernel& kernel : result.kernels()) EXPECT_NE(kernel.code_digest(), "");
  ASSERT_EQ(result.left_out_size(), 2);
  EXPECT_EQ(result.left_out(0).reason(), "not_in_outputs");
  EXPECT_THAT(result.left_out(0).kernels(), ElementsAre("unlinked"));
  EXPECT_EQ(result.left_out(1).reason(), "no_machine_code");
  EXPECT_THAT(result.left_out(1).kernels(), ElementsAre("unassembled"));
  EXPECT_THAT(result.findings(), IsEmpty());
}

TEST(KernelSelection, AKernelThatIsLeftAsLtoIrIsCounted) {
  for (const char* toolkit : {"12.6", "13.0"}) {
    const ShimFolder folder(toolkit,
                            {{"app.cu", EmptyKernel("linked")},
                             {"lib.cu",
                              "template <int N> __global__ void __launch_bounds__(N) k() {}\n"
                              "template __global__ void k<64>();"}});
    const v1::BuildResult result = ResultOf(folder, R"(
      nvcc -dc -gencode arch=compute_90,code=lto_90 lib.cu
      nvcc -dc -gencode arch=compute_90,code=lto_90 app.cu
      nvcc -dlink -dlto app.o -o out.o)");
    EXPECT_THAT(NamesAndSources(result), ElementsAre("linked ")) << toolkit;
    ASSERT_EQ(result.left_out_size(), 1) << toolkit;
    EXPECT_EQ(result.left_out(0).reason(), "no_machine_code");
    EXPECT_THAT(result.left_out(0).kernels(), ElementsAre(HasSubstr("k<64>")));
  }
}

TEST(KernelSelection, ACallThatFailedIsAFindingUnlessItWasTriedAgain) {
  const ShimFolder folder(
      "12.6", {{"bad.cu", "__global__ void k() { oops; }"}, {"app.cu", EmptyKernel("k")}});
  const v1::BuildResult result = ResultOf(folder, R"(
    nvcc -cubin bad.cu || true
    nvcc -c app.cu -o out.o --no-such-flag || nvcc -c app.cu -o out.o)");
  ASSERT_EQ(result.findings_size(), 1);
  EXPECT_THAT(result.findings(0).text(),
              AllOf(HasSubstr("nvcc failed on bad.cu"), HasSubstr("\"oops\" is undefined")));
}

TEST(KernelSelection, AnArchThatTheToolkitDroppedIsAFinding) {
  const ShimFolder folder("13.0", {{"k.cu", EmptyKernel("k")}});
  const v1::BuildResult result =
      ResultOf(folder,
               "nvcc -fatbin k.cu -o out.o -gencode arch=compute_70,code=sm_70 -gencode "
               "arch=compute_80,code=sm_80");
  ASSERT_EQ(result.findings_size(), 1);
  EXPECT_EQ(result.findings(0).kind(), "dropped_arch");
  EXPECT_THAT(result.findings(0).text(),
              HasSubstr("cannot build the project's own compute_70, so"));
}

TEST(KernelSelection, AKernelThatIsAlsoCompiledToFallbackPtxIsListedOnce) {
  const ShimFolder folder("13.0", {{"k.cu", EmptyKernel("k")}});
  const v1::BuildResult result = ResultOf(folder, "nvcc -fatbin k.cu -o out.o -arch=sm_90a");
  EXPECT_THAT(NamesAndSources(result), ElementsAre("k k.cu"));
  EXPECT_THAT(result.left_out(), IsEmpty());
}

TEST(KernelSelection, SpillsCountOnceTowardsEachKernelThatReachesThemAcrossFiles) {
  const ShimFolder folder("12.6", {{"main.cu", R"(
    __device__ float outer(const float*, int);
    __device__ float phys(const float*, int);
    __device__ float (*pointer)(const float*, int) = phys;
    extern "C" __global__ void direct(float* p, int k) { *p = phys(p, k) + outer(p, k); }
    extern "C" __global__ void indirect(float* p, int k) { *p = pointer(p, k); }
    extern "C" __global__ void alone(float* p) { *p = 1; })"},
                                   {"phys.cu", R"(
    __noinline__ __device__ float phys(const float* p, int k) {
      float a[48], sum = 0;
      #pragma unroll
      for (int i = 0; i < 48; i++) a[i] = p[i * k];
      #pragma unroll 1
      for (int r = 0; r < k; r++)
        #pragma unroll
        for (int i = 0; i < 48; i++) sum += a[i] = a[i] * a[(i + 1) % 48] + sum;
      return sum;
    }
    __device__ float outer(const float* p, int k) { return phys(p + 1, k); })"}});
  for (const char* script :
       {"nvcc -dc main.cu; nvcc -dc -maxrregcount=32 phys.cu; nvcc -dlink main.o phys.o -o out.o",
        "nvcc -rdc=true -maxrregcount=32 -dlink main.cu phys.cu -o out.o"}) {
    SCOPED_TRACE(script);
    const v1::BuildResult result = ResultOf(folder, script);
    ASSERT_EQ(result.kernels_size(), 3);
    for (const v1::CompiledKernel& kernel : result.kernels()) {
      SCOPED_TRACE(kernel.mangled_name());
      std::uint32_t stores = 0;
      for (const v1::CalledFunction& callee : kernel.callees())
        stores += callee.spill_store_bytes();
      EXPECT_EQ(kernel.resources().spill_store_bytes(), stores);
      EXPECT_EQ(
          std::ranges::count(kernel.callees(), "_Z4physPKfi", &v1::CalledFunction::mangled_name),
          kernel.mangled_name() == "alone" ? 0 : 1);
      EXPECT_EQ(stores > 0, kernel.mangled_name() != "alone");
    }
  }
}

// `bench` keeps WORDS floats in its own frame, and `phys` keeps as many in its.
const std::map<std::string, std::string> kSeparateSources = {{"array.h", R"(
      #define KEEP_ARRAY(p, k) \
        float a[WORDS]; \
        _Pragma("unroll 1") for (int i = 0; i < WORDS; i++) a[i] = p[i]; \
        a[k] += 1;
    )"},
                                                             {"bench.cu", R"(
      #include "array.h"
      extern "C" __global__ void bench(float* p, int k) {
        KEEP_ARRAY(p, k)
        if (WORDS > 100) p[1] = sinf(p[2]);
        *p = a[k + 1];
      })"},
                                                             {"step.cu", R"(
      __device__ float phys(const float*, int);
      extern "C" __global__ void step(float* p, int k) { *p = phys(p, k); })"},
                                                             {"phys.cu", R"(
      #include "array.h"
      __device__ float phys(const float* p, int k) { KEEP_ARRAY(p, k) return a[k + 1] * FACTOR; })"},
                                                             {"recursive.cu", R"(
      #include "array.h"
      __noinline__ __device__ float trace(const float* p, int k) {
        KEEP_ARRAY(p, k)
        return (k > 0 ? trace(p + 1, k - 1) : 0) * a[k + 1];
      }
      extern "C" __global__ void render(float* p, int k) { *p = trace(p, k); }
      extern "C" __global__ void point(float (**out)(const float*, int)) { *out = trace; })"}};

const v1::CompiledKernel& KernelNamed(const std::string& name, const v1::BuildResult& result) {
  const auto found = std::ranges::find(result.kernels(), name, &v1::CompiledKernel::mangled_name);
  return found == result.kernels().end() ? v1::CompiledKernel::default_instance() : *found;
}

TEST(KernelSelection, KernelsOfOneNameInTwoProgramsEachKeepTheirOwnLink) {
  const ShimFolder folder("12.6", kSeparateSources);
  const v1::BuildResult result = ResultOf(folder, R"(
    nvcc -dc -DWORDS=1000 bench.cu -o large.o; nvcc -dc -DWORDS=50 bench.cu -o small.o
    nvcc -dlink large.o -o other.o; nvcc -dlink small.o -o out.o)");
  ASSERT_THAT(NamesAndSources(result),
              ElementsAre("bench bench.cu in large.o", "bench bench.cu in small.o"));
  EXPECT_GE(result.kernels(0).resources().stack_bytes(), 4000U);
  EXPECT_LT(result.kernels(1).resources().stack_bytes(), 400U);
}

TEST(KernelSelection, ACalleeInAnotherFileCountsHoweverOftenTheKernelIsLinked) {
  const ShimFolder folder("12.6", kSeparateSources);
  const std::string compile = R"(nvcc -dc step.cu -o out.o
    nvcc -dc -DWORDS=50 -DFACTOR=1.1f phys.cu -o small.o
  )";
  const std::string large = "nvcc -dc -DWORDS=1000 -DFACTOR=1.1 phys.cu -o large.o\n";
  const v1::CompiledKernel base = KernelNamed("step", ResultOf(folder, compile));
  EXPECT_LT(base.resources().stack_bytes(), 400U);
  EXPECT_EQ(base.resources().instructions().fp64(), 0U);
  for (const char* links : {"", "nvcc -dlink out.o large.o; nvcc -dlink out.o small.o"}) {
    SCOPED_TRACE(links);
    const v1::BuildResult result = ResultOf(folder, compile + large + links);
    ASSERT_EQ(result.kernels_size(), 1);
    EXPECT_GE(result.kernels(0).resources().stack_bytes(), 4000U);
    EXPECT_GT(result.kernels(0).resources().instructions().fp64(), 0U);
    EXPECT_NE(result.kernels(0).code_digest(), base.code_digest());
  }
}

TEST(KernelSelection, ARecursiveCalleeCountsForItsCallerAndNotForAKernelThatTakesItsAddress) {
  const ShimFolder folder("12.6", kSeparateSources);
  for (const std::string mode : {"-c", "-c -G", "-dc", "-rdc=true -dlink"}) {
    SCOPED_TRACE(mode);
    const v1::BuildResult result =
        ResultOf(folder, "nvcc -DWORDS=1000 recursive.cu -o out.o " + mode);
    EXPECT_GE(KernelNamed("render", result).resources().stack_bytes(), 4000U);
    const v1::Resources& pointer = KernelNamed("point", result).resources();
    EXPECT_GT(pointer.registers(), 0U);
    EXPECT_EQ(pointer.stack_bytes(), 0U);
    EXPECT_EQ(pointer.spill_store_bytes(), 0U);
  }
}

TEST(KernelSelection, LinkedSharedMemoryExcludesOnlyWhatTheSystemReserves) {
  const ShimFolder folder("13.0", {{"k.cu", R"(__global__ void k(int* p) {
    __shared__ int s[1024]; s[threadIdx.x] = p[threadIdx.x]; __syncthreads(); p[0] = s[p[1]]; })"}});
  for (const char* arch : {"sm_90", "sm_120"}) {
    const v1::BuildResult result = ResultOf(folder, "nvcc -rdc=true -dlink k.cu -o out.o", arch);
    ASSERT_EQ(result.kernels_size(), 1);
    EXPECT_EQ(result.kernels(0).resources().shared_bytes(), 4096U) << arch;
  }
}

}  // namespace
}  // namespace warpwatch
