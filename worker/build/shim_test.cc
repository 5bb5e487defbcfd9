#include "worker/build/shim.h"

#include "lib/codegen/cubin.h"
#include "lib/codegen/fatbin.h"
#include "tests/support/shim_folder.h"

namespace warpwatch {
namespace {

const Strings kSupportedArchs = {"sm_80",   "sm_90",  "sm_90a",  "sm_100",
                                 "sm_100f", "sm_103", "sm_103f", "sm_120"};

v1::CompilerCall CallFor(const std::string& arguments, const std::string& spec) {
  return ApplyVariant(Split(arguments, " "), Proto<v1::BuildSpec>(spec), "g++", kSupportedArchs);
}

TEST(Shim, ReplacesTheArchAndHostCompilerWithThoseOfTheVariant) {
  const v1::CompilerCall call = CallFor(
      "-c a.cu -gencode arch=compute_61,code=sm_61 --gpu-architecture=sm_70 -ccbin icpx "
      "-Xcompiler -arch -O2",
      "arch: 'sm_90' flags: '-O3'");
  EXPECT_THAT(call.arguments(), ElementsAre("-c", "a.cu", "-Xcompiler", "-arch", "-O2", "-O3",
                                            "-arch=sm_90", "-ccbin=g++"));
  EXPECT_THAT(call.replaced(), ElementsAre("-gencode arch=compute_61,code=sm_61",
                                           "--gpu-architecture=sm_70", "-ccbin icpx"));
}

TEST(Shim, LeavesOptionsThatNameOnlyTheJobsArchAsTheyAre) {
  for (const std::string options :
       {"-arch=sm_90a", "-gencode arch=compute_80,code=sm_90", "-arch compute_90 -code sm_90",
        "--generate-code=arch=compute_90a,code=[compute_90a,lto_90a]"}) {
    const v1::CompilerCall call = CallFor("a.cu " + options, "arch: 'sm_90'");
    EXPECT_EQ(fmt::format("{}", fmt::join(call.arguments(), " ")),
              "a.cu " + options + " -ccbin=g++");
    EXPECT_THAT(call.replaced(), IsEmpty()) << options;
  }
}

TEST(Shim, WritesAnArchThatTheProjectLacksInAFormThatTheCallAllows) {
  struct Case {
    std::string arguments;
    std::string spec;
    std::string expected;
  };
  for (const Case& one : std::vector<Case>{
           {"a.cu", "arch: 'sm_90a'", "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]"},
           {"-cubin a.cu -arch=sm_90", "arch: 'sm_90a'", "-arch=sm_90a"},
           {"a.cu -arch=sm_90a", "arch: 'sm_90' ptx_only: true",
            "-gencode=arch=compute_90a,code=[compute_90a]"},
           {"a.cu -arch=sm_103f", "arch: 'sm_100'",
            "-gencode=arch=compute_100f,code=[sm_100f,compute_100f]"},
           {"a.cu -arch=sm_100f", "arch: 'sm_120'", "-arch=sm_120"},
           {"a.cu -gencode arch=compute_70,code=sm_90", "arch: 'sm_90'", "-arch=sm_90"},
           {"a.cu -arch=lto_80", "arch: 'sm_90'",
            "-gencode=arch=compute_90,code=[lto_90,compute_90]"},
           {"a.o -gencode arch=compute_90,code=lto_90", "arch: 'sm_90'", "-dlto -arch=sm_90"},
           {"a.cu -gencode arch=compute_90,code=sm_90", "arch: 'sm_90' flags: '-dlto'",
            "-dlto -arch=sm_90"}}) {
    const v1::CompilerCall call = CallFor(one.arguments, one.spec);
    EXPECT_THAT(fmt::format("{}", fmt::join(call.arguments(), " ")),
                testing::EndsWith(one.expected + " -ccbin=g++"));
  }
}

// Each virtual arch and each suffix gives this kernel different machine code.
constexpr char kArchKernel[] = R"(
extern "C" __attribute__((global)) void k(int* out) {
#ifdef __CUDA_ARCH__
  out[0] = __CUDA_ARCH__;
#endif
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || defined(__CUDA_ARCH_SPECIFIC__)
  out[1] = 1;
#endif
#ifdef __CUDA_ARCH_FAMILY_SPECIFIC__
  out[2] = 1;
#endif
#ifdef WGMMA
  asm volatile("wgmma.fence.sync.aligned;");
#endif
})";

struct ArchSpelling {
  // A script that leaves its code in the file "out".
  std::string script;
  std::string job_arch;
  // The machine code that a GPU of the job's arch loads.
  std::string loaded_arch;
};

// The macro is the include guard of cuda_runtime.h, and skipping that header saves most of the
// time.
std::string Fatbin(const std::string& options) {
  return "nvcc -D__CUDA_RUNTIME_H__ -fatbin k.cu -o out " + options;
}

std::string Linked(const std::string& compile_options, const std::string& link_options) {
  return fmt::format("nvcc -dc k.cu {}; nvcc -dlink -fatbin k.o -o out {}", compile_options,
                     link_options);
}

// The digest of the kernel in each cubin of a file, by arch.
std::map<std::string, std::string> DigestsByArch(const fs::path& file) {
  std::map<std::string, std::string> digests;
  Must(VisitImages(Must(ReadFile(file)), [&](ImageKind kind, std::string_view image) {
    if (kind != ImageKind::kCubin) return absl::OkStatus();
    const v1::CompiledKernel kernel = Must(ReadCubin(image)).at("k");
    digests[kernel.arch()] = kernel.code_digest();
    return absl::OkStatus();
  }));
  return digests;
}

void ExpectSameCodeAsPlainNvcc(const std::string& toolkit, std::vector<ArchSpelling> spellings) {
  const std::string sm_80 = "-gencode arch=compute_80,code=sm_80 ";
  const std::string sm_90a = "-gencode arch=compute_90a,code=sm_90a ";
  spellings.insert(
      spellings.end(),
      {{Fatbin("-arch sm_90"), "sm_90", "sm_90"},
       {Fatbin("-arch=sm_90a"), "sm_90", "sm_90a"},
       {Fatbin("-DWGMMA " + sm_90a), "sm_90", "sm_90a"},
       {Fatbin("-DWGMMA -arch=compute_90a -code=sm_90a,compute_90a"), "sm_90a", "sm_90a"},
       {Fatbin(sm_80 + sm_90a + "-gencode arch=compute_90,code=sm_90"), "sm_90", "sm_90a"},
       {Fatbin("--gpu-architecture=compute_80 --gpu-code=sm_80,sm_90"), "sm_90", "sm_90"},
       {Fatbin("--generate-code=arch=compute_75,code=[sm_75,sm_86,compute_75]"), "sm_86", "sm_86"},
       {Fatbin(R"(-gencode=arch=compute_80,code=\"sm_80,sm_89\")"), "sm_89", "sm_89"},
       {Fatbin("-arch=all-major"), "sm_90", "sm_90"},
       {Fatbin("-arch=all"), "sm_86", "sm_86"},
       {Fatbin("--options-file outer.rsp"), "sm_90", "sm_90a"},
       {"NVCC_APPEND_FLAGS='" + sm_90a + "' " + Fatbin(sm_80), "sm_90", "sm_90a"},
       {"nvcc -D__CUDA_RUNTIME_H__ -cubin k.cu -o out -DWGMMA " + sm_90a, "sm_90", "sm_90a"},
       {Linked("-dlto -arch=sm_90", "-dlto -arch=sm_90"), "sm_90", "sm_90"},
       {Linked("-gencode arch=compute_80,code=lto_80 -gencode arch=compute_90,code=lto_90",
               "-dlto " + sm_80 + "-gencode arch=compute_90,code=sm_90"),
        "sm_90", "sm_90"}});
  const ShimFolder folder(
      toolkit,
      {{"k.cu", kArchKernel}, {"outer.rsp", sm_80 + "\n-optf inner.rsp"}, {"inner.rsp", sm_90a}});
  const fs::path out = folder.source() / "out";
  for (const ArchSpelling& spelling : spellings) {
    SCOPED_TRACE(spelling.script);
    folder.RunWithPlainNvcc(spelling.script);
    const std::string plain = DigestsByArch(out)[spelling.loaded_arch];
    RemoveAll(out);
    folder.RunWithShim(spelling.script, spelling.job_arch);
    EXPECT_THAT(DigestsByArch(out), ElementsAre(testing::Pair(spelling.loaded_arch, plain)));
  }
  // With no GPU, plain nvcc takes "native" for its default arch.
  folder.RunWithPlainNvcc(Fatbin("-arch=sm_86"));
  const auto plain = DigestsByArch(out);
  folder.RunWithShim(Fatbin("-arch=native"), "sm_86");
  EXPECT_EQ(DigestsByArch(out), plain);
}

TEST(Shim, GivesPlainNvccsMachineCodeForEveryWayToWriteAnArchOnCuda12) {
  ExpectSameCodeAsPlainNvcc("12.6", {{Fatbin("-DWGMMA -arch=sm_90a"), "sm_90", "sm_90a"}});
}

TEST(Shim, GivesPlainNvccsMachineCodeForEveryWayToWriteAnArchOnCuda13) {
  const std::string sm_100f = "-gencode arch=compute_100f,code=sm_100f ";
  ExpectSameCodeAsPlainNvcc(
      "13.0", {{Fatbin(sm_100f), "sm_100", "sm_100f"},
               {Fatbin(sm_100f + "-gencode arch=compute_120a,code=sm_120a"), "sm_103", "sm_100f"},
               {Fatbin(sm_100f + "-gencode arch=compute_100a,code=sm_100a"), "sm_100", "sm_100a"},
               {Fatbin("-gencode arch=compute_100f,code=[sm_100,sm_103]"), "sm_103", "sm_103f"},
               {Fatbin("-arch=sm_120f"), "sm_121", "sm_120f"},
               {Linked("-gencode arch=compute_90a,code=lto_90a",
                       "-dlto -gencode arch=compute_90a,code=sm_90a"),
                "sm_90", "sm_90a"}});
}

TEST(Shim, GivesAProjectTheFilesThatItsOwnKeepOptionAsksFor) {
  const ShimFolder folder("12.6", {{"k.cu", kArchKernel}, {"kept/.empty", ""}});
  folder.RunWithShim(Fatbin("--keep --keep-dir kept"), "sm_90");
  EXPECT_THAT(Must(ReadFile(folder.source() / "kept/k.ptx")), HasSubstr(".entry k("));
}

}  // namespace
}  // namespace warpwatch
