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

// These are from PyTorch 2.11, with their parameters left out.
TEST(KernelName, ShowsPyTorchsOperationFirst) {
  const auto shortened = [](const std::string& rest) {
    return ShortName("void at::native::" + rest + "(int)");
  };
  EXPECT_EQ(shortened("vectorized_elementwise_kernel<4, at::native::FillFunctor<float>, "
                      "std::array<char*, 1ul> >"),
            "FillFunctor<float> in vectorized_elementwise_kernel<4>");
  EXPECT_EQ(
      shortened("elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<at::native::"
                "direct_copy_kernel_cuda(at::TensorIteratorBase&)::{lambda()#3}::operator()() "
                "const::{lambda()#7}::operator()() const::{lambda(float)#1}> >"),
      "direct_copy_kernel_cuda<float> in elementwise_kernel<128, 2>");
  EXPECT_EQ(shortened("multi_tensor_apply_kernel<at::native::TensorListMetadata<1>, at::native::"
                      "BinaryOpScalarFunctor<float, 1, 1, 0>, std::plus<float>, float>"),
            "plus<float> in multi_tensor_apply_kernel<BinaryOpScalarFunctor>");
  EXPECT_EQ(shortened("adaptive_average_pool<float>"), "at::native::adaptive_average_pool<float>");
}

TEST(KernelName, DoesNotChangeWithTheVersionOfCub) {
  EXPECT_EQ(ReadableName("_ZN3cub17CUB_200302_SM_90011EmptyKernelIvEEvv"),
            "void cub::EmptyKernel<void>()");
  EXPECT_EQ(ReadableName("_ZN3cub17CUB_200500_SM_90011EmptyKernelIvEEvv"),
            "void cub::EmptyKernel<void>()");
}

TEST(KernelName, NumbasTagsAreLeftOut) {
  EXPECT_EQ(ShortName(ReadableName("_ZN8__main__4waveB2v1B8cw51cXTLEf")), "__main__::wave");
}

}  // namespace
}  // namespace warpwatch
