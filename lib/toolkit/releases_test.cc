#include "lib/toolkit/releases.h"

#include "lib/toolkit/libraries.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(Releases, OnlyAVersionThatCanBeAddedIsAdvised) {
  EXPECT_EQ(HowToGetToolkit("11.8"), "add it with `warpwatch toolkit add 11.8`");
  EXPECT_THAT(HowToGetToolkit("12"), HasSubstr("`warpwatch toolkit add 12.9`"));
  EXPECT_THAT(HowToGetToolkit("12.6.3"), HasSubstr("`warpwatch toolkit add 12.6`"));
  EXPECT_EQ(HowToGetToolkit("12.7"), "there is no such release, and the nearest are 12.6 and 12.8");
  EXPECT_EQ(HowToGetToolkit("10.2"), "the oldest that warpwatch supports is 11.8");
  for (const char* version : {"11.2.152", "11.9", "12.10", "12.7.1", "99.1"})
    EXPECT_THAT(HowToGetToolkit(version), Not(HasSubstr("toolkit add"))) << version;
}

TEST(Releases, ALibraryIsAdvisedOnlyForAReleaseThatHasIt) {
  EXPECT_EQ(MissingLibraryMessage("11.8.89", "nvJitLink"),
            "toolkit 11.8.89 lacks nvJitLink, which came with 12.0");
  EXPECT_THAT(MissingLibraryMessage("12.4.131", "nvfatbin"), HasSubstr("--library nvfatbin"));
  EXPECT_THAT(MissingLibraryMessage("11.8.89", "cufft"), HasSubstr("--library cufft"));
}

}  // namespace
}  // namespace warpwatch
