#include "lib/compare/signatures.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(Signatures, AFunctionsNameHasNoTypesAndNoFile) {
  EXPECT_EQ(FunctionName("void ns::k<a<1>, 2>(void (*)(int), float (*) [3]) [a.cu]"), "ns::k");
  EXPECT_EQ(FunctionName("std::enable_if<(3)>(2), void>::type k<3>(float*)"), "k");
  EXPECT_EQ(FunctionName("k"), "k");
}

TEST(Signatures, OneKernelOfANameOnEachSideIsTheSameKernel) {
  for (const auto& [before, after] : std::vector<std::pair<std::string, std::string>>{
           {"k(float*, int)", "k(float*, int, float)"},
           {"void k<4>(float*)", "void k<300>(float*)"},
           {"k(float*)", "void k<float>(float*)"},
           {"k", "k(float*)"},
           {"k(float*) [a.cu]", "k(double*)"}}) {
    EXPECT_EQ(MatchSignatures({before, "gone()"}, {after, "fresh()"}), (Renames{{before, after}}));
  }
}

TEST(Signatures, EachInstantiationFindsItsOwn) {
  EXPECT_EQ(MatchSignatures({"k<1>(int)", "k<2>(int)"}, {"k<2>(long)", "k<1>(long)", "k<3>(long)"}),
            (Renames{{"k<1>(int)", "k<1>(long)"}, {"k<2>(int)", "k<2>(long)"}}));
  EXPECT_EQ(MatchSignatures({"k<float, 4>()", "k<int, 4>()"}, {"k<int, 8>()", "k<float, 8>()"}),
            (Renames{{"k<float, 4>()", "k<float, 8>()"}, {"k<int, 4>()", "k<int, 8>()"}}));
  EXPECT_EQ(MatchSignatures({"k<1, 2>()", "k<2, 1>()"}, {"k<2, 1, true>()", "k<1, 2, true>()"}),
            (Renames{{"k<1, 2>()", "k<1, 2, true>()"}, {"k<2, 1>()", "k<2, 1, true>()"}}));
}

TEST(Signatures, AnAmbiguousMatchIsNotGuessed) {
  EXPECT_THAT(MatchSignatures({"k<4>()"}, {"k<8>()", "k<16>()"}), IsEmpty());
  EXPECT_THAT(MatchSignatures({"k<1>()", "k<2>()"}, {"k<3>()", "k<4>()"}), IsEmpty());
  EXPECT_THAT(MatchSignatures({"k<32, 1>()", "k<64, 2>()"}, {"k<64, 1>()", "k<128, 2>()"}),
              IsEmpty());
  EXPECT_THAT(MatchSignatures({"k(float*)"}, {"k(float*, int)", "k(double*, int)"}), IsEmpty());
  EXPECT_THAT(MatchSignatures({"a::k(int)"}, {"b::k(long)"}), IsEmpty());
  EXPECT_THAT(MatchSignatures({"a(int, float"}, {"b(long, float"}), IsEmpty());
}

}  // namespace
}  // namespace warpwatch
