#include "lib/codegen/occupancy.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

v1::Resources Registers(int count) {
  return Proto<v1::Resources>(fmt::format("registers: {}", count));
}

TEST(Occupancy, FallsWhenRegistersPassThirtyTwoOnHopper) {
  EXPECT_EQ(OccupancyOf(Registers(29), "sm_90", 256)->fraction, 1);
  EXPECT_EQ(OccupancyOf(Registers(35), "sm_90", 256)->fraction, 0.75);
  EXPECT_EQ(OccupancyOf(Registers(35), "sm_90", 256)->limit, "registers");
}

TEST(Occupancy, RegistersBoundTheLargestBlock) {
  EXPECT_EQ(LargestBlock(Registers(64), "sm_90"), 1024U);
  EXPECT_EQ(LargestBlock(Registers(122), "sm_90"), 512U);
}

TEST(Occupancy, IsUnknownForFiguresThatNoKernelHas) {
  EXPECT_FALSE(OccupancyOf(Registers(320'000'000), "sm_90", 256).has_value());
  EXPECT_FALSE(OccupancyOf(Registers(32), "sm_90", 1U << 31).has_value());
  EXPECT_FALSE(OccupancyOf(Registers(32), "sm_90", 256, 1U << 31).has_value());
}

TEST(Occupancy, IsUnknownForAnUnknownArch) {
  EXPECT_FALSE(OccupancyOf(Registers(32), "sm_990", 256).has_value());
}

TEST(Occupancy, IsKnownForTheEmbeddedArchs) {
  // 64 registers allow 1,024 of the 1,536 threads that these multiprocessors can hold.
  for (const char* arch : {"sm_88", "sm_101", "sm_110"})
    EXPECT_EQ(OccupancyOf(Registers(64), arch, 256).value().fraction, 2.0 / 3) << arch;
}

}  // namespace
}  // namespace warpwatch
