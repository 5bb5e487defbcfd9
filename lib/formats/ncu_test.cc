#include "lib/formats/ncu.h"

#include "tests/support/checks.h"
#include "tests/support/source_file.h"

namespace warpwatch {
namespace {

absl::StatusOr<v1::KernelProfile> RecordedProfile(int blocks) {
  return ReadNcuPages(
      "==WARNING== A remark.\n" + Must(ReadFile(SourceFile("tests/fixtures/ncu/raw.csv"))),
      Must(ReadFile(SourceFile("tests/fixtures/ncu/source.csv"))),
      Proto<v1::LaunchShape>(fmt::format("grid: [{}, 1, 1] block: [256, 1, 1]", blocks)));
}

TEST(NcuPages, GiveTheLaunchOfTheWantedShape) {
  for (const int blocks : {4096, 2048}) {
    const v1::KernelProfile profile = Must(RecordedProfile(blocks));
    double executed = 0;
    for (const v1::ProfiledInstruction& instruction : profile.instructions())
      executed += static_cast<double>(instruction.executed());
    // Each of a block's 8 warps executes 19 instructions.
    EXPECT_EQ(executed, blocks * 8 * 19);
    EXPECT_EQ(profile.metrics().at(kInstructionsMetric), executed);
    EXPECT_EQ(profile.instructions(7).opcode(), "EXIT");
    EXPECT_TRUE(profile.metrics().contains(
        "smsp__average_warps_issue_stalled_wait_per_issue_active.ratio"));
  }
  EXPECT_THAT(ErrorOf(RecordedProfile(7)), HasSubstr("no launch of it in the shape"));
}

TEST(NcuFailure, SaysHowToGetPermission) {
  EXPECT_THAT(WhyNcuFailed("==ERROR== ERR_NVGPUCTRPERM - The user does not have permission"),
              HasSubstr("NVreg_RestrictProfilingToAdminUsers=0"));
  EXPECT_EQ(WhyNcuFailed("done\n==ERROR== The application returned an error code (3).\n"),
            "Nsight Compute says \"The application returned an error code (3)\"");
}

}  // namespace
}  // namespace warpwatch
