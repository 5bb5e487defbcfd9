#include "worker/jit/triton_types.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(TritonTypes, AreReadFromTheSignature) {
  EXPECT_THAT(TritonElementTypes(R"(module {
  tt.func public @k(%x: !tt.ptr<bf16> {tt.divisibility = 16 : i32} loc("x"(#loc)), %n: i32, %arg2: !tt.ptr<f8E5M2>, %y: !tt.ptr<i64>) {
    %0 = tt.get_program_id x : i32)"),
              ElementsAre("bf16", "", "", "i64"));
  EXPECT_THAT(
      TritonElementTypes("tt.func public @k(%d: !tt.tensordesc<tensor<8xf16>>, %y: !tt.ptr<f32>)"),
      IsEmpty());
}

}  // namespace
}  // namespace warpwatch
