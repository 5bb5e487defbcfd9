#include "lib/codegen/ptx_traits.h"

#include "lib/codegen/ptx_disturbance.h"
#include "tests/support/checks.h"
#include "tests/support/property.h"

namespace warpwatch {
namespace {

std::string KernelWithBody(const std::string& body) {
  return ".version 8.4\n.target sm_90\n.visible .entry k(\n.param .u64 p\n)\n{\n" + body +
         "\nret;\n}";
}

template <class Trait>
Trait TraitOfBody(const std::string& body, Trait PtxTraits::* trait) {
  const std::string text = KernelWithBody(body);
  return TraitsOf(ParsePtx(text).functions.at("k")).*trait;
}

TEST(PtxTraits, ARegisterIsUnsetIfSomePathReadsItFirst) {
  const auto is_unset = [](const std::string& body) {
    return TraitOfBody("setp.eq.u32 %p1, %tid.x, 0;\n" + body, &PtxTraits::reads_unset_registers);
  };
  const std::string store = "st.global.v2.u32 [0], {0, %r1};";
  EXPECT_TRUE(is_unset(store));
  EXPECT_TRUE(is_unset("@%p1 bra END; mov.u32 %r1, 1; END: " + store));
  EXPECT_TRUE(is_unset("LOOP: add.u32 %r1, %r1, 1; @!%p1 bra LOOP;"));
  EXPECT_FALSE(is_unset("mov.u32 %r1, 0; LOOP: add.u32 %r1, %r1, 1; @!%p1 bra LOOP;" + store));
  EXPECT_FALSE(
      is_unset("@%p1 bra ELSE; mov.u32 %r1, 1; bra.uni END; ELSE: mov.u32 %r1, 2; END:" + store));
  EXPECT_FALSE(is_unset("@%p1 bra WORK; ret; WORK: ld.global.v2.u32 {%r2, %r1}, [0];" + store));
  EXPECT_FALSE(is_unset("// " + store + "\n/* " + store + " */"));
}

TEST(PtxTraits, RoundingIsFreeWhereAProductMayBeFusedWithASum) {
  const auto is_free = [](const char* body) {
    return TraitOfBody(body, &PtxTraits::free_rounding);
  };
  EXPECT_TRUE(is_free("mul.f64 %fd1, %fd2, %fd2; neg.f64 %fd3, %fd1; add.f64 %fd4, %fd3, %fd2;"));
  EXPECT_TRUE(is_free("L: sub.ftz.f32 %f3, %f2, %f1; mul.ftz.f32 %f1, %f3, %f3; bra L;"));
  EXPECT_TRUE(is_free("div.approx.ftz.f32 %f1, %f2, %f3;"));
  EXPECT_FALSE(is_free("mul.rn.f32 %f1, %f2, %f2; add.f32 %f3, %f1, %f2;"));
  EXPECT_FALSE(is_free("add.f32 %f1, %f2, %f2; mul.f32 %f3, %f1, %f2;"));
}

TEST(PtxTraits, ALoadAfterAStoreElsewhereMayRaceUnlessABarrierComesBetween) {
  const auto may_race = [](const char* body) {
    return TraitOfBody(body, &PtxTraits::may_race_within_warp);
  };
  EXPECT_TRUE(may_race("st.shared.u32 [%r1], %r2; ld.shared.u32 %r3, [%r1+4];"));
  EXPECT_TRUE(may_race("@%p1 st.shared.u32 [%r1], 7; ld.shared.u32 %r3, [%r4];"));
  EXPECT_TRUE(may_race("st.global.u32 [%rd1], %r2; ld.global.u32 %r3, [%rd1+4];"));
  EXPECT_FALSE(may_race("st.shared.u32 [%r1+8], %r2; ld.shared.u32 %r3, [%r1+8];"));
  EXPECT_FALSE(may_race("st.shared.u32 [%r1], %r2; bar.warp.sync -1; ld.shared.u32 %r3, [%r4];"));
  EXPECT_FALSE(may_race("st.global.u32 [%rd1], %r2; ld.global.u32 %r3, [%rd2+4];"));
}

TEST(PtxDisturbance, LocalMemoryIsFilledToItsEnd) {
  EXPECT_THAT(Disturbed(KernelWithBody("\t.local .align 16 .b8 \t__local_depot3[32];")),
              AllOf(HasSubstr("fill_address, __local_depot3;"), HasSubstr("fill_address, 32;")));
}

TEST(PtxDisturbance, DelaysFollowTheKernelsStartAndEachBarrier) {
  const std::string text =
      Disturbed(KernelWithBody("bar.sync 0;\nbar.warp.sync -1;\n\tbarrier.sync.aligned 1, 64;"));
  EXPECT_EQ(ParsePtx(text).functions.at("k").labels.size(), 3U);
}

TEST(PtxModule, AnyTextCanBeParsed) {
  const Strings pieces = {".entry", ".func", ".param", ".global", ".align", "k", "%r1",
                          "call",   "bra",   "@",      "!",       "{",      "}", "(",
                          ")",      "[",     "]",      ";",       ",",      ":", "=",
                          "\"",     "/*",    "0",      "\n",      ".loc"};
  ExpectAlways([&] {
    const auto chosen = *rc::gen::container<Strings>(rc::gen::elementOf(pieces));
    const std::string text =
        KernelWithBody("") + fmt::format(".entry j() {{ {}", fmt::join(chosen, " "));
    const PtxModule module = ParsePtx(text);
    for (const auto& [name, function] : module.functions) TraitsOf(function);
    RC_ASSERT(module.functions.contains("k"));
  });
}

}  // namespace
}  // namespace warpwatch
