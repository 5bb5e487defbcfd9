#include "worker/build/replay_catalog.h"

#include "lib/codegen/cubin.h"
#include "lib/codegen/kernel_name.h"
#include "lib/compare/outputs.h"
#include "tests/support/shim_folder.h"

namespace warpwatch {
namespace {

class CatalogOfBuild {
 public:
  CatalogOfBuild(const std::string& toolkit, const std::map<std::string, std::string>& files,
                 const std::string& script)
      : folder_(toolkit, files) {
    folder_.RunWithShim(script, "sm_90");
    const auto run_script = [&](const std::string& text) {
      return OutputOf({{"sh", "-ec", text}, folder_.path()}).status();
    };
    Must(AddReplayCatalog(ListCalls(folder_.path()), folder_.path(), run_script, artifact_));
    catalog_.ParseFromString(Must(ReadFile(artifact_.at("catalog"))));
  }

  const v1::ReplayCatalog& catalog() const { return catalog_; }

  const v1::CatalogKernel& Kernel(const std::string& name) const {
    for (const v1::CatalogModule& module : catalog_.modules()) {
      for (const v1::CatalogKernel& kernel : module.kernels()) {
        if (ShortName(ReadableName(kernel.mangled_name())) == name) return kernel;
      }
    }
    throw std::logic_error("no kernel " + name);
  }

  // The globals that a kernel of the first module uses, with their sizes.
  std::set<std::string> GlobalsOf(const std::string& name) const {
    std::set<std::string> globals;
    for (const std::uint32_t position : Kernel(name).globals()) {
      const v1::ModuleGlobal& global = catalog_.modules(0).globals(static_cast<int>(position));
      globals.insert(fmt::format("{}{} {}", global.constant() ? "constant " : "",
                                 ReadableName(global.mangled_name()), global.bytes()));
    }
    return globals;
  }

  Strings KernelsOfReferee(int module) const {
    const std::string cubin = Must(ReadFile(artifact_.at(catalog_.modules(module).referee())));
    Strings names;
    for (const auto& [name, kernel] : Must(ReadCubin(cubin)))
      names.push_back(ShortName(ReadableName(name)));
    return names;
  }

 private:
  const ShimFolder folder_;
  FileMap artifact_;
  v1::ReplayCatalog catalog_;
};

constexpr char kKernelsWithTraits[] = R"cu(
  #include <cstdio>
  __constant__ float weights[4];
  __device__ int counter;
  __device__ int* alias = &counter;
  __device__ double unused[100];
  struct Wide { char tag; double value; };
  __device__ __noinline__ int Claim(int* x) { return atomicAdd(x, 1); }
  __device__ __noinline__ int Twice(int x) { return 2 * x; }
  __device__ int (*operation)(int) = Twice;

  __global__ void Integers(short n, Wide wide, int* x) {
    __shared__ int staged[32];
    for (int i = 0; i < n; ++i) staged[i % 32] = x[i] / wide.tag;
    __syncthreads();
    x[threadIdx.x] = staged[threadIdx.x] + *alias;
    if (n < 0) printf("%d", n);
  }
  __global__ void Copies(const float* x, float* y) { *y = *x; }
  __global__ void Exact(float* x) { *x = fmaf(x[1], weights[1], x[2]); }
  __global__ void Fusible(float* x) {
    asm("{ .reg .f32 t; mul.f32 t, %0, %0; add.f32 %0, t, %0; }" : "+f"(*x));
  }
  __global__ void Atomic(int* x) { x[1] = Claim(x); }
  __global__ void Clock(long long* x) { *x = clock64(); }
  __global__ void Volatile(volatile int* x) { x[1] = x[0]; }
  __global__ void Unset(int* x) {
    int value;
    asm("{ .reg .pred p; setp.gt.s32 p, %1, 0; @p mov.b32 %0, 1; }" : "=r"(value) : "r"(*x));
    *x = value;
  }
  __global__ void Local(int* x) { int t[99]; t[x[0]] = 1; *x = t[x[1]]; }
  __global__ void Indirect(int* x) { *x = operation(*x); }
  __global__ void Heap(void** x) { *x = malloc(8); }
  __global__ void Surface(cudaSurfaceObject_t s) { surf1Dwrite(1, s, 0); })cu";

TEST(ReplayCatalog, SaysWhatEachKernelsResultsMayDependOn) {
  for (const char* toolkit : {"12.4", "13.0"}) {
    SCOPED_TRACE(toolkit);
    const CatalogOfBuild build(toolkit, {{"k.cu", kKernelsWithTraits}}, "nvcc -c -lineinfo k.cu");
    EXPECT_THAT(build.Kernel("Integers").parameter_offsets(), ElementsAre(0, 8, 24));
    EXPECT_THAT(build.Kernel("Integers").parameter_bytes(), ElementsAre(2, 16, 8));
    EXPECT_THAT(build.GlobalsOf("Integers"), ElementsAre("alias 8", "counter 4"));
    EXPECT_THAT(build.GlobalsOf("Exact"), ElementsAre("constant weights 16"));
    EXPECT_FALSE(build.Kernel("Integers").floating_point());
    EXPECT_FALSE(build.Kernel("Copies").floating_point());
    EXPECT_TRUE(build.Kernel("Exact").floating_point());
    EXPECT_TRUE(build.Kernel("Fusible").free_rounding());
    for (const char* name : {"Atomic", "Clock", "Volatile"})
      EXPECT_TRUE(build.Kernel(name).depends_on_timing()) << name;
    EXPECT_TRUE(build.Kernel("Unset").reads_unset_registers());
    EXPECT_TRUE(build.Kernel("Local").uses_local_memory());
    EXPECT_EQ(build.Kernel("Indirect").obstacle(), "function_pointers");
    EXPECT_EQ(build.Kernel("Heap").obstacle(), "device_heap");
    EXPECT_EQ(build.Kernel("Surface").obstacle(), "surfaces");
    EXPECT_THAT(build.KernelsOfReferee(0),
                testing::UnorderedElementsAre("Integers", "Copies", "Exact", "Local"));
  }
}

TEST(ReplayCatalog, FollowsCallsIntoTheFilesOfTheSameLink) {
  const CatalogOfBuild build(
      "12.6",
      {{"k.cu", "__device__ int f(int*); __global__ void k(int* x) { *x = f(x); }"},
       {"plain.cu", "__constant__ int c; __device__ int f(int* x) { return c; }"},
       {"atomic.cu", "__device__ int f(int* x) { return atomicAdd(x, 1); }"}},
      R"(for name in k plain atomic; do nvcc -dc $name.cu; done
         nvcc -dlink k.o plain.o -o first.o
         nvcc -dlink k.o atomic.o -o second.o)");
  ASSERT_EQ(build.catalog().modules_size(), 2);
  EXPECT_THAT(build.GlobalsOf("k"), ElementsAre("constant c 4"));
  EXPECT_THAT(build.KernelsOfReferee(0), ElementsAre("k"));
  EXPECT_TRUE(build.catalog().modules(1).kernels(0).depends_on_timing());
  EXPECT_EQ(build.catalog().modules(1).referee(), "");
}

}  // namespace
}  // namespace warpwatch
