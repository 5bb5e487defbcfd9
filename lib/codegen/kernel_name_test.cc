#include "lib/codegen/kernel_name.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(KernelName, IsDemangled) {
  EXPECT_EQ(ReadableName("_Z8mc_pathsILb0EEvPfi"), "void mc_paths<false>(float*, int)");
  EXPECT_EQ(ShortName("void mc_paths<false>(float*, int)"), "mc_paths<false>");
  EXPECT_EQ(ReadableName("f"), "f");
}

TEST(KernelName, KeepsTheNumberOfItsSpecialisation) {
  const std::string second = SpecialisationName("_Z1kPf", 2);
  EXPECT_EQ(ShortName(ReadableName(second)), "k #2");
  EXPECT_EQ(SymbolOf(second), "_Z1kPf");
  EXPECT_EQ(SymbolOf("fusion_12"), "fusion_12");
  EXPECT_EQ(SymbolOf("12"), "12");
}

TEST(KernelName, DoesNotChangeWithTheVersionOfCub) {
  EXPECT_EQ(ReadableName("_ZN3cub17CUB_200302_SM_90011EmptyKernelIvEEvv"),
            "void cub::EmptyKernel<void>()");
  EXPECT_EQ(ReadableName("_ZN3cub17CUB_200500_SM_90011EmptyKernelIvEEvv"),
            "void cub::EmptyKernel<void>()");
}

}  // namespace
}  // namespace warpwatch
