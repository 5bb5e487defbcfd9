#include "server/history/reference.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

// Each lane is written "TOOLKIT GCC DRIVER". Returns the lane that the last one is compared with.
std::string ReferenceOfLast(const Strings& lanes) {
  std::vector<v1::Entry> tonight;
  for (const std::string& lane : lanes) {
    const Strings words = Split(lane, " ");
    tonight.push_back(Proto<v1::Entry>(fmt::format(
        "toolkit: '{}' host_compiler: 'gcc {} (Debian)' driver: '{}' track {{ lane: '{}' }}",
        words[0], words[1], words[2], lane)));
  }
  const v1::Entry* reference = ReferenceFor(tonight.back(), tonight, "12.4");
  return reference == nullptr ? "none" : reference->track().lane();
}

TEST(Reference, IsTheBaseToolkitWithAllElseEqual) {
  EXPECT_EQ(
      ReferenceOfLast({"12.4 12 580", "12.4 11 580", "12.5 12 580", "12.6 11 580", "12.6 12 580"}),
      "12.4 12 580");
  EXPECT_EQ(ReferenceOfLast({"12.4 12 580", "12.2 12 580"}), "none");
}

TEST(Reference, IsElseTheNextOlderDriverOrHostCompiler) {
  EXPECT_EQ(ReferenceOfLast({"12.4 12 570", "12.4 12 550", "12.4 12 580"}), "12.4 12 570");
  EXPECT_EQ(ReferenceOfLast({"12.4 11 580", "12.4 10 580", "12.4 12 580"}), "12.4 11 580");
  EXPECT_EQ(ReferenceOfLast({"12.4 12 580", "13.0 12 580", "13.0 14 580"}), "13.0 12 580");
}

TEST(Reference, MayHaveAnotherHostCompilerIfTheToolkitNeedsOne) {
  EXPECT_EQ(ReferenceOfLast({"12.4 12 580", "13.0 14 580"}), "12.4 12 580");
  EXPECT_EQ(ReferenceOfLast({"12.4 12 580", "13.0 14 570", "13.0 14 580"}), "12.4 12 580");
}

}  // namespace
}  // namespace warpwatch
