#include "lib/patch/source_patch.h"

#include <re2/re2.h>

#include "lib/patch/unified_diff.h"
#include "lib/process/process.h"
#include "tests/support/checks.h"
#include "tests/support/property.h"

namespace warpwatch {
namespace {

absl::StatusOr<SourcePatch> PatchFor(const std::string& setting, const SourceFiles& files) {
  return PatchSource(Proto<v1::BuildSpec>(fmt::format(
                         "arch: 'sm_90a' toolkit: '12.6.85' settings {{ {} }}", setting)),
                     files);
}

// The patched k.cu with "#if" for its guard, or else the error.
std::string Patched(const std::string& source, int line = 1,
                    const std::string& setting = "max_registers: 64") {
  const auto patch =
      PatchFor(fmt::format("kernel: 'void ns::k<2>(int*)' place: 'k.cu:{}' {}", line, setting),
               {{"k.cu", source}});
  if (!patch.ok()) return Message(patch.status());
  std::string text = patch->files.at("k.cu");
  RE2::GlobalReplace(&text, R"(#if defined\(__CUDA_ARCH__\)(.*\\\r?\n)+[^\r\n]*)", "#if");
  return text;
}

TEST(SourcePatch, IsGuardedByArchAndToolkitAndCarriesItsComment) {
  const SourcePatch patch =
      Must(PatchFor("kernel: 'k' place: 'k.cu:2' max_registers: 64 comment: 'Why.\\\\'",
                    {{"k.cu", "int a;\n__global__ void k() {}\n"}}));
  EXPECT_EQ(patch.diff, R"(--- a/k.cu
+++ b/k.cu
@@ -1,2 +1,7 @@
 int a;
+// Why.
+#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 900 && !defined(WARPWATCH_NO_PINS) && \
+    __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1206
+__maxnreg__(64)
+#endif
 __global__ void k() {}
)");
}

TEST(SourcePatch, FindsThePlaceInEveryWayOfWritingAKernel) {
  const std::string pin = "#if\n__maxnreg__(64)\n#endif\n";
  EXPECT_EQ(Patched("static __global__ void k() {}"), pin + "static __global__ void k() {}");
  EXPECT_EQ(Patched("template <int N> __global__ void k() {}"),
            "template <int N>\n" + pin + "__global__ void k() {}");
  EXPECT_EQ(Patched("template <>\n__global__ void\nns::k<2>(int*)\n{}", 3),
            "template <>\n" + pin + "__global__ void\nns::k<2>(int*)\n{}");
  EXPECT_EQ(Patched("KERNEL void k() {}"), "KERNEL\n" + pin + "void k() {}");
  EXPECT_EQ(Patched("\xEF\xBB\xBF__global__ void k() {}"),
            "\xEF\xBB\xBF\n" + pin + "__global__ void k() {}");
  EXPECT_EQ(Patched("\t__global__ void k() {}\r\n"),
            "#if\r\n\t__maxnreg__(64)\r\n#endif\r\n\t__global__ void k() {}\r\n");
}

TEST(SourcePatch, PassesOverWhatOnlyLooksLikeTheDefinition) {
  const std::string before =
      "// __global__ void k() {}\n/* __global__ void k() { */ char c = '{'; int n = 1'000;\n"
      "auto s = R\"x(__global__ void k() {)\")x\";\n#define K \\\n __global__ void k() {}\n"
      "__global__ void k(int*);\n__global__ void k(float*) {}\nvoid f() { k<<<1, 1>>>(0); }\n"
      "#ifdef WIDE\n__global__ void k(long*)\n#else\n";
  const std::string after = "__global__ void k(int*)\n#endif\n{}\n";
  EXPECT_EQ(Patched(before + after, 12), before + "#if\n__maxnreg__(64)\n#endif\n" + after);
}

TEST(SourcePatch, KeepsWhatItReplacesForOtherArchsAndToolkits) {
  EXPECT_EQ(Patched("__global__ void __launch_bounds__(Size<A, B>::value, 1, 4) k() {}", 1,
                    "min_blocks: 2"),
            "__global__ void\n#if\n__launch_bounds__(Size<A, B>::value, 2, 4)\n#else\n"
            "__launch_bounds__(Size<A, B>::value, 1, 4)\n#endif\nk() {}");
  EXPECT_EQ(Patched("__maxnreg__(32)\n__global__ void k() {}", 2),
            "#if\n__maxnreg__(64)\n#else\n__maxnreg__(32)\n#endif\n__global__ void k() {}");
}

TEST(SourcePatch, AddsASecondPinBesideOneForAnotherArch) {
  const std::string earlier = "#if __CUDA_ARCH__ == 800\n__maxnreg__(32)\n#endif\n";
  EXPECT_EQ(Patched(earlier + "__global__ void k() {}", 4),
            earlier + "#if\n__maxnreg__(64)\n#endif\n__global__ void k() {}");
}

TEST(SourcePatch, StaysOutOfBuildsInWhichItWouldClash) {
  const auto diff = [](const std::string& setting, const std::string& header) {
    return Must(PatchFor("kernel: 'k' place: 'k.cu:1' " + setting,
                         {{"k.cu", "__global__ void k() {}"},
                          {"k.h", header + "\n__global__ void k();"}}))
        .diff;
  };
  for (const std::string attribute : {"__launch_bounds__(256)", "__maxnreg__(40)"})
    EXPECT_THAT(diff("max_registers: 64", "#if NEWER\n" + attribute + "\n#endif"),
                HasSubstr("== 1206"));
  EXPECT_THAT(diff("spill_to_shared: true", ""),
              AllOf(HasSubstr(">= 1206"),
                    HasSubstr("!defined(__CUDACC_DEBUG__) && !defined(__CUDACC_RDC__)")));
}

TEST(SourcePatch, SpillsToSharedMemoryFromTheStartOfTheBody) {
  EXPECT_EQ(
      Patched("__global__ void k() { f(); }", 1, "max_block_threads: 128 spill_to_shared: true"),
      "#if\n__launch_bounds__(128)\n#endif\n__global__ void k() {\n#if\n"
      "  asm volatile(\".pragma \\\"enable_smem_spilling\\\";\");\n#endif\nf(); }");
  EXPECT_THAT(Patched("__global__ void k(int a,\n                  int b) {\n  f();\n}", 1,
                      "max_block_threads: 128 spill_to_shared: true"),
              HasSubstr("#if\n  asm volatile"));
}

TEST(SourcePatch, SaysWhyThereIsNoSafePatch) {
  EXPECT_EQ(Patched("__global__ void k() {}\nDEFINE(k)", 2), "a macro defines it, at k.cu:2");
  EXPECT_EQ(Patched("WRAP(__global__ void k() {})"), "a macro defines it, at k.cu:1");
  EXPECT_EQ(Patched("__global__ void BOUNDS k() {}", 1, "min_blocks: 2"),
            "its launch bounds come from a macro");
  EXPECT_EQ(Patched("__global__ void k() {}  // caf\xE9"),
            "k.cu is not UTF-8 where it would change");
  EXPECT_THAT(Patched("// caf\xE9\n\n__global__ void k() {}", 3), HasSubstr("__maxnreg__"));
}

TEST(UnifiedDiff, GitAppliesItAsTheEditsWould) {
  ExpectAlways([] {
    const auto pieces = rc::gen::container<std::vector<std::string>>(
        rc::gen::element<std::string>("a", "b\n", "\n", "c\r\n", "d\n", "e\n"));
    const std::string text = fmt::format("first\n{}", fmt::join(*pieces, ""));
    TextEdits edits;
    for (std::size_t at = *rc::gen::inRange<std::size_t>(0, 5); at < text.size();) {
      const std::size_t length = std::min(*rc::gen::inRange<std::size_t>(0, 4), text.size() - at);
      edits.push_back({at, length, *rc::gen::element<std::string>("x", "\nx\n", "x\n")});
      at += length + *rc::gen::inRange<std::size_t>(1, 40);
    }
    const ScratchFolder folder =
        FolderWith({{"a b.cu", text}, {"patch", UnifiedDiff("a b.cu", text, edits, 3)}});
    RC_ASSERT(ErrorOf(OutputOf({{"git", "apply", "patch"}, folder.path()})).empty());
    RC_ASSERT(Must(ReadFile(folder.path() / "a b.cu")) == ApplyEdits(text, edits));
  });
}

}  // namespace
}  // namespace warpwatch
