#include "worker/build/stages.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(Stages, ShareACallsCpuTimeHoweverLongItWaited) {
  const ScratchFolder call =
      FolderWith({{"times",
                   "k.cu , cicc , k.cpp1.ii  , k.ptx , compute_90 , nvcc , 150000.0 , ms\n"
                   "k.cu , ptxas , k.ptx  , k.cubin , sm_90 , nvcc , 50000.0 , ms\n"},
                  {"cpu", "0m0.000000s 0m0.000000s\n1m15.000000s 0m5.000000s\n"}});
  v1::BuildResult result;
  AddStageTimes(call.path(), result);
  ASSERT_EQ(result.stages_size(), 2);
  EXPECT_EQ(result.stages(0).name(), "front end");
  EXPECT_DOUBLE_EQ(result.stages(0).seconds(), 60);
  EXPECT_DOUBLE_EQ(result.stages(1).seconds(), 20);
}

}  // namespace
}  // namespace warpwatch
