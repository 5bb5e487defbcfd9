#include "lib/codegen/ptx_edit.h"

#include "lib/codegen/cubin.h"
#include "lib/codegen/ptx_tracking.h"
#include "tests/support/shim_folder.h"

namespace warpwatch {
namespace {

constexpr char kTwoKernels[] = R"cu(
#include <cuda_pipeline.h>
#include <cstdio>
__constant__ float unrelated[7], scale[3];
__device__ int calls;
__device__ __noinline__ float Inner(float x) { return x * scale[1] + powf(x, scale[2]); }
__device__ __noinline__ float Secret(float x) { return x * unrelated[2]; }
#ifdef INDIRECT
__device__ __noinline__ float Listed(float x) { return -x; }
__device__ float (*table[])(float) = {Listed};
__global__ void indirect(float* x) { *x = table[0](*x); }
#endif
extern "C" __global__ void hidden(float* x) { *x = Secret(*x); printf("%f", *x); }
extern "C" __global__ void ATTRIBUTE wanted(float* x, float** more) {
  __shared__ float tile[256];
  __pipeline_memcpy_async(&tile[threadIdx.x], &x[threadIdx.x + 4], 4);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  float v[36];
  for (int k = 0; k < 36; ++k) v[k] = more[1][threadIdx.x - k * 256];
  for (int k = 0; k < 36; ++k) x[k] = Inner(v[k]) + v[35 - k] * tile[k];
  atomicAdd(&calls, 1);
})cu";

class OneKernel : public testing::Test {
 protected:
  std::string PtxWith(const std::string& attribute) const {
    folder_.RunWithPlainNvcc(fmt::format("nvcc -arch=sm_90 -ptx k.cu '-DATTRIBUTE={}'", attribute));
    return Must(ReadFile(folder_.source() / "k.ptx"));
  }

  std::map<std::string, v1::CompiledKernel> Assembled(const std::string& ptx) const {
    Must(WriteFile(folder_.source() / "edited.ptx", ptx));
    folder_.RunWithPlainNvcc("nvcc -arch=sm_90 -cubin edited.ptx");
    return Must(ReadCubin(Must(ReadFile(folder_.source() / "edited.cubin"))));
  }

  static std::string Extracted(const std::string& ptx, const std::string& setting = "",
                               UnusedVariables unused = UnusedVariables::kKept) {
    return ExtractKernel(ptx, ParsePtx(ptx), "wanted", Proto<v1::KernelSetting>(setting), unused);
  }

  const ShimFolder folder_{"13.0", {{"k.cu", kTwoKernels}}};
};

TEST_F(OneKernel, KeepsItsMachineCodeAndGetsASettingAsTheSourceWouldGiveIt) {
  const std::string ptx = PtxWith("");
  EXPECT_THAT(Extracted(ptx), Not(testing::AnyOf(HasSubstr("hidden"), HasSubstr("Secret"))));
  const auto digest = [&](const std::string& text) {
    return Assembled(text).at("wanted").code_digest();
  };
  EXPECT_EQ(digest(Extracted(ptx)), digest(ptx));
  EXPECT_EQ(digest(Extracted(ptx, "max_registers: 32")), digest(PtxWith("__maxnreg__(32)")));
  EXPECT_EQ(digest(Extracted(PtxWith("__maxnreg__(64)"), "max_registers: 32")),
            digest(Extracted(ptx, "max_registers: 32")));
  const v1::Resources spilled =
      Assembled(Extracted(ptx, "max_block_threads: 256 min_blocks: 8 spill_to_shared: true"))
          .at("wanted")
          .resources();
  EXPECT_EQ(spilled.launch_bound_threads(), 256U);
  EXPECT_LE(spilled.registers(), 32U);
}

TEST_F(OneKernel, CanLeaveBehindAllThatItDoesNotUse) {
  folder_.RunWithPlainNvcc(
      "nvcc -arch=sm_90 -ptx k.cu -DATTRIBUTE= -DINDIRECT -lineinfo -src-in-ptx");
  const std::string alone =
      Extracted(Must(ReadFile(folder_.source() / "k.ptx")), "", UnusedVariables::kDropped);
  for (const char* word :
       {"hidden", "Secret", "unrelated", "vprintf", "$str", "threadIdx", "table"})
    EXPECT_THAT(alone, Not(HasSubstr(word)));
  EXPECT_THAT(alone, AllOf(HasSubstr("scale"), HasSubstr("calls")));
  EXPECT_EQ(Assembled(alone).size(), 1U);
}

TEST_F(OneKernel, CanBeMadeToMarkEveryPageThatItReadsOrWrites) {
  const std::string ptx = Extracted(PtxWith(""));
  const std::string tracked = WithPageTracking(ptx).value_or("");
  EXPECT_EQ(Assembled(tracked).size(), 1U);
  int accesses = 0;
  const PtxModule module = ParsePtx(ptx);
  for (const auto& [name, function] : module.functions) {
    for (const PtxInstruction& instruction : function.instructions) {
      const std::string_view opcode = instruction.opcode;
      const bool is_generic = opcode.starts_with("ld.f") || opcode.starts_with("st.f");
      if (is_generic ||
          (opcode.find(".global") != std::string::npos && !opcode.starts_with("cvta")))
        accesses += opcode.starts_with("atom") ? 2 : 1;
    }
  }
  EXPECT_GT(accesses, 72);
  int marks = 0;
  for (const std::string& line : Split(tracked, "\n"))
    marks += line.starts_with("  @page_is_new") ? 1 : 0;
  EXPECT_EQ(marks, accesses);
}

TEST(PageTracking, IsRefusedWhereAnAccessCannotBeFollowed) {
  const std::string start = ".address_size 64\n.entry k() {\n";
  EXPECT_TRUE(WithPageTracking(start + "// no wmma.load here\n}"));
  EXPECT_FALSE(
      WithPageTracking(start + "cp.async.bulk.shared::cluster.global [a], [b], 64, [c];\n}"));
  EXPECT_FALSE(
      WithPageTracking(start + "\twmma.load.a.sync.aligned.row.m16n16k16.f16 {r}, [p], s;\n}"));
  EXPECT_TRUE(UsesTextures(start + "\ttex.1d.v4.f32.s32 {a, b, c, d}, [t, {i}];"));
  EXPECT_FALSE(UsesTextures(start + "\tld.global.f32 a, [vertex];"));
}

}  // namespace
}  // namespace warpwatch
