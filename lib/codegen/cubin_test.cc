#include "lib/codegen/cubin.h"

#include <elf.h>
#include <re2/re2.h>

#include "lib/codegen/compiled_file.h"
#include "lib/codegen/compiler_log.h"
#include "lib/codegen/instruction_mix.h"
#include "lib/codegen/listing.h"
#include "tests/support/property.h"
#include "tests/support/test_farm.h"

namespace warpwatch {
namespace {

constexpr char kSource[] = R"(
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void __launch_bounds__(128) tensor(half* a, float* c) {
  fragment<matrix_a, 16, 16, 16, half, row_major> x;
  fragment<matrix_b, 16, 16, 16, half, col_major> y;
  fragment<accumulator, 16, 16, 16, float> z;
  fill_fragment(z, 0);
  load_matrix_sync(x, a, 16);
  load_matrix_sync(y, a, 16);
  mma_sync(z, x, y, z);
  store_matrix_sync(c, z, 16, mem_row_major);
}
__global__ void mixed(double* out, const float4* wide, const char* narrow, int n) {
  __shared__ float staged[64];
  float own[64];
  for (int i = 0; i < n; ++i) own[i & 63] = wide[i].x + wide[i].y + wide[i].z + wide[i].w;
  staged[threadIdx.x] = own[n];
  __syncthreads();
  out[0] = pow(out[threadIdx.x], 1.7) / staged[n] + narrow[n];
})";

// Quick to compile. Its shared memory, stack and launch bounds can be read off the source.
constexpr char kSmallSource[] = R"(
extern "C" __global__ void __launch_bounds__(96) staged(float* out, int n) {
  __shared__ float tile[512];
  volatile float local[32];
  for (int i = 0; i < n; ++i) local[i & 31] = out[i];
  tile[threadIdx.x] = local[n];
  __syncthreads();
  out[threadIdx.x] = tile[n];
}
#ifndef FACTOR
#define FACTOR 3
#endif
extern "C" __global__ void scale(float* out) { out[threadIdx.x] *= FACTOR; })";

// The output and the ptxas log of one nvcc command.
struct Compiled {
  ScratchFolder folder;
  std::string log;
  std::string bytes;

  Compiled(const std::string& toolkit, const std::string& options, const char* source = kSource)
      : folder(FolderWith({{"k.cu", source}})) {
    static const std::string kHostCompiler = TestHostCompiler();
    Strings words = Split("k.cu -o k -Xptxas=-v " + options, " ");
    words.insert(words.begin(), {TestToolkit(toolkit) / "bin/nvcc", "-ccbin", kHostCompiler});
    log = Must(OutputOf({words, folder.path()}));
    bytes = Must(ReadFile(folder.path() / "k"));
  }
};

void ExpectSameResources(const v1::CompiledKernel& read, const v1::CompiledKernel& logged) {
  EXPECT_EQ(read.resources().registers(), logged.resources().registers());
  EXPECT_EQ(read.resources().stack_bytes(), logged.resources().stack_bytes());
  EXPECT_EQ(read.resources().shared_bytes(), logged.resources().shared_bytes());
  EXPECT_EQ(read.resources().barriers(), logged.resources().barriers());
}

void ExpectAgreementWithPtxasAndNvdisasm(const std::string& toolkit, const std::string& arch) {
  constexpr int kInstructionBytes = 16;
  SCOPED_TRACE(arch);
  const Compiled compiled(toolkit, "-cubin -arch=" + arch);
  const auto kernels = Must(ReadCubin(compiled.bytes));
  const std::string sass =
      Must(OutputOf({{TestToolkit(toolkit) / "bin/nvdisasm", "-c", "k"}, compiled.folder.path()}));
  const Listings listings = ReadSass(sass, [](const auto&) { return ""; });
  const auto logged_kernels = ReadCompilerLog(compiled.log);
  ASSERT_EQ(kernels.size(), 2U);
  ASSERT_EQ(logged_kernels.size(), 2U);
  std::size_t code_bytes = 0;
  for (const v1::CompiledKernel& logged : logged_kernels) {
    const v1::CompiledKernel& read = kernels.at(logged.mangled_name());
    EXPECT_EQ(logged.arch(), arch);
    EXPECT_EQ(read.arch(), arch);
    ExpectSameResources(read, logged);
    code_bytes += read.resources().code_bytes();
    v1::InstructionMix mix;
    for (const v1::Instruction& line : listings.at(logged.mangled_name()))
      AddToMix(line.text(), mix);
    EXPECT_EQ(read.resources().instructions().ShortDebugString(), mix.ShortDebugString());
    if (logged.mangled_name().starts_with("_Z6tensor")) {
      EXPECT_GT(mix.tensor(), 0U);
    } else {
      EXPECT_GT(mix.fp64(), 0U);
      EXPECT_GT(mix.loads_128(), 0U);
      EXPECT_GT(mix.local_accesses(), 0U);
    }
  }
  // nvdisasm prints an address before every instruction, padding included.
  const auto instructions = std::ranges::count_if(Split(sass, "\n"), [](const std::string& line) {
    return RE2::PartialMatch(line, R"(^\s*/\*[0-9a-f]+\*/)");
  });
  EXPECT_EQ(code_bytes, static_cast<std::size_t>(instructions * kInstructionBytes));
}

TEST(Cubin, AgreesWithPtxasOnResourcesAndWithNvdisasmOnInstructions) {
  for (const char* arch : {"sm_70", "sm_75", "sm_86", "sm_90a"})
    ExpectAgreementWithPtxasAndNvdisasm("12.6", arch);
}

TEST(Cubin, FromCuda13AgreesWithPtxasAndNvdisasmUpToBlackwell) {
  for (const char* arch : {"sm_80", "sm_90a", "sm_100", "sm_100f", "sm_120", "sm_120a"})
    ExpectAgreementWithPtxasAndNvdisasm("13.0", arch);
}

TEST(Cubin, FromCuda13CountsBlackwellsFp4MultipliesAnd256BitLoads) {
  const Compiled compiled("13.0", "-cubin -gencode=arch=compute_120a,code=sm_120a", R"cuda(
    extern "C" __global__ void fp4(float* out, unsigned x) {
      float d[8];
      asm volatile("ld.global.v8.f32 {%0,%1,%2,%3,%4,%5,%6,%7}, [%8];"
                   : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3]), "=f"(d[4]), "=f"(d[5]),
                     "=f"(d[6]), "=f"(d[7]) : "l"(out));
      asm volatile("mma.sync.aligned.m16n8k64.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0"
                   " {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3}, %4, {0,0}, %4, {0,0};"
                   : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(x));
      for (int i = 0; i < 8; ++i) out[i] = d[i];
    })cuda");
  const v1::InstructionMix mix =
      Must(ReadCubin(compiled.bytes)).at("fp4").resources().instructions();
  EXPECT_EQ(mix.tensor(), 1U);
  EXPECT_EQ(mix.loads_128(), 1U);
}

TEST(Cubin, AndItsLogBothCountTheStackOfACalledFunction) {
  constexpr char kCalls[] = R"(
    __device__ __noinline__ float pick(const float* in, int n) {
      volatile float local[50];
      for (int i = 0; i < n; ++i) local[i % 50] = in[i];
      return local[n % 7];
    }
    extern "C" __global__ void caller(float* out, int n) { *out = pick(out, n); })";
  const Compiled compiled("12.6", "-arch=sm_90 -rdc=true -dlink -cubin -Xnvlink=-v", kCalls);
  const v1::CompiledKernel logged = Must(ReadCompiledFile(compiled.log)).at("sm_90").kernels(0);
  EXPECT_GE(logged.resources().stack_bytes(), 50 * sizeof(float));
  ASSERT_EQ(logged.callees_size(), 1);
  EXPECT_EQ(logged.callees(0).mangled_name(), "_Z4pickPKfi");
  ExpectSameResources(Must(ReadCubin(compiled.bytes)).at("caller"), logged);
}

TEST(Cubin, FromCuda13ChangesOnlyTheDigestOfAKernelWhoseCodeChanged) {
  for (const std::string arch : {"sm_100", "sm_120"}) {
    SCOPED_TRACE(arch);
    const Compiled base("13.0", "-cubin -arch=" + arch, kSmallSource);
    // Line information changes the file, but not the machine code.
    const Compiled changed("13.0", "-cubin -lineinfo -DFACTOR=5 -arch=" + arch, kSmallSource);
    EXPECT_EQ(base.bytes.at(EI_ABIVERSION), 8);
    const auto before = Must(ReadCubin(base.bytes));
    const auto after = Must(ReadCubin(changed.bytes));
    EXPECT_EQ(before.at("staged").code_digest(), after.at("staged").code_digest());
    EXPECT_NE(before.at("scale").code_digest(), after.at("scale").code_digest());
  }
}

const v1::CompiledKernel& KernelNamed(const v1::BuildResult& build, const std::string& name) {
  const auto found = std::ranges::find(build.kernels(), name, &v1::CompiledKernel::mangled_name);
  if (found == build.kernels().end()) throw std::runtime_error("no kernel is named " + name);
  return *found;
}

// Checks a file built from kSmallSource against both the source and ptxas's log.
void ExpectSmallKernels(const Compiled& compiled, const Strings& archs) {
  const KernelsByArch builds = Must(ReadCompiledFile(compiled.bytes));
  ASSERT_EQ(builds.size(), archs.size());
  for (const std::string& arch : archs) {
    SCOPED_TRACE(arch);
    ASSERT_TRUE(builds.contains(arch));
    EXPECT_EQ(builds.at(arch).kernels_size(), 2);
    const v1::Resources& staged = KernelNamed(builds.at(arch), "staged").resources();
    EXPECT_EQ(staged.shared_bytes(), 512 * sizeof(float));
    EXPECT_EQ(staged.stack_bytes(), 32 * sizeof(float));
    EXPECT_EQ(staged.launch_bound_threads(), 96U);
    EXPECT_EQ(KernelNamed(builds.at(arch), "scale").resources().shared_bytes(), 0U);
  }
  const auto logged_kernels = ReadCompilerLog(compiled.log);
  EXPECT_EQ(logged_kernels.size(), 2 * archs.size());
  for (const v1::CompiledKernel& logged : logged_kernels)
    ExpectSameResources(KernelNamed(builds.at(logged.arch()), logged.mangled_name()), logged);
}

const Strings kFatbinArchs = {"sm_90", "sm_100", "sm_100a", "sm_103f", "sm_120"};

std::string GencodeOptions(const Strings& archs) {
  std::string options;
  for (const std::string& arch : archs)
    options += fmt::format(" -gencode=arch=compute_{},code={}", arch.substr(3), arch);
  return options;
}

TEST(Fatbin, FromCuda13ReadsTheSameWhateverItsCompression) {
  constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";
  const std::string options = "-fatbin" + GencodeOptions(kFatbinArchs);
  const Compiled plain("13.0", options + " --no-compress", kSmallSource);
  const Compiled zstd("13.0", options + " -Xfatbin=-compress-all", kSmallSource);
  const Compiled lz4("13.0", options + " -Xfatbin=-compress-all --compress-mode=speed",
                     kSmallSource);
  EXPECT_EQ(plain.bytes.find(kZstdMagic), std::string::npos);
  EXPECT_NE(zstd.bytes.find(kZstdMagic), std::string::npos);
  EXPECT_EQ(lz4.bytes.find(kZstdMagic), std::string::npos);
  ExpectSmallKernels(plain, kFatbinArchs);

  const KernelsByArch expected = Must(ReadCompiledFile(plain.bytes));
  for (const Compiled* compressed : {&zstd, &lz4}) {
    EXPECT_LT(compressed->bytes.size(), plain.bytes.size() / 2);
    const KernelsByArch builds = Must(ReadCompiledFile(compressed->bytes));
    ASSERT_EQ(builds.size(), expected.size());
    for (const auto& [arch, build] : expected)
      EXPECT_EQ(builds.at(arch).DebugString(), build.DebugString());
  }
}

TEST(Fatbin, FromCuda13IsFoundInObjectFiles) {
  ExpectSmallKernels(Compiled("13.0", "-c -arch=sm_120", kSmallSource), {"sm_120"});
  ExpectSmallKernels(Compiled("13.0", "-dc -arch=sm_100", kSmallSource), {"sm_100"});
}

TEST(Cubin, FromCuda13KeepsItsTargetThroughDeviceLinking) {
  for (const std::string arch : {"sm_100f", "sm_120a"}) {
    const Compiled linked("13.0", "-rdc=true -dlink -cubin" + GencodeOptions({arch}), kSmallSource);
    ExpectSmallKernels(linked, {arch});
  }
}

TEST(Fatbin, FromCuda13WithOnlyPtxSaysSo) {
  const Compiled compiled("13.0", "-fatbin -arch=compute_100", kSmallSource);
  EXPECT_THAT(ErrorOf(ReadCompiledFile(compiled.bytes)), HasSubstr("PTX and no machine code"));
}

TEST(Cubin, DamageGivesAnErrorOrFiguresThatFitInTheFile) {
  const std::vector<std::pair<std::string, std::string>> commands = {
      {"12.6", "-cubin -arch=sm_90"},
      {"12.6", "-fatbin -arch=sm_90 -Xfatbin=-compress-all"},
      {"13.0", "-cubin -arch=sm_100f"},
      {"13.0", "-fatbin -arch=sm_120 -Xfatbin=-compress-all"}};
  for (const auto& [toolkit, options] : commands) {
    const Compiled compiled(toolkit, options);
    ExpectAlways(
        [&](const std::vector<std::pair<std::uint16_t, char>>& changes, std::uint16_t cut) {
          std::string bytes = compiled.bytes;
          for (const auto& [place, byte] : changes) bytes[place % bytes.size()] = byte;
          if (cut % 4 == 0) bytes.resize(cut % bytes.size());
          const auto builds = ReadCompiledFile(bytes);
          RC_ASSERT(builds.ok() || absl::IsInvalidArgument(builds.status()));
          for (const auto& [arch, build] : builds.value_or(KernelsByArch())) {
            for (const v1::CompiledKernel& kernel : build.kernels())
              RC_ASSERT(kernel.resources().instructions().all() * 16 <=
                        kernel.resources().code_bytes());
          }
        });
  }
}

TEST(Cubin, ListsTheFramesThatNoKernelsStackIncludes) {
  constexpr char kCalling[] = R"(
    __noinline__ __device__ float keep(const float* p, int k) {
      volatile float a[100];
      a[k] = *p;
      return a[k + 1] * 1.1;
    }
    extern "C" __global__ void caller(float* p, int k) { *p = keep(p, k); })";
  for (const std::string link : {"", " -dlink"}) {
    SCOPED_TRACE(link);
    const Compiled compiled("12.6", "-arch=sm_90 -rdc=true -cubin" + link, kCalling);
    FileFacts facts;
    const KernelsByArch builds = Must(ReadCompiledFile(compiled.bytes, facts));
    EXPECT_GT(builds.at("sm_90").kernels(0).resources().instructions().fp64(), 0U);
    const DeviceFunction& keep = facts.functions.at("keep(float const*, int)");
    EXPECT_GE(keep.frames.at("sm_90").at(0).stack_bytes(), 400U);
    EXPECT_EQ(keep.archs_with_caller.contains("sm_90"), !link.empty());
  }
}

}  // namespace
}  // namespace warpwatch
