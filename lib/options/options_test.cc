#include "lib/options/options.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(Options, AnEmptyValueAfterAnEqualsSignIsAValue) {
  Strings flags, arguments;
  bool all = false;
  Options program("warpwatch", "");
  Options submit = program.AddCommand("submit", "");
  submit.Add("--flags", "FLAGS", flags, /*separator=*/0, "");
  submit.Add("--all", all, "");
  submit.Add("[ARGUMENT]", "", arguments, /*separator=*/0, "");
  ASSERT_EQ(program.Parse({"submit", "--flags=", "--all", "--flags=-DN=", "--flags",
                           "--flags=", "--", "--flags="}),
            std::nullopt);
  EXPECT_THAT(flags, ElementsAre("", "-DN=", "--flags="));
  EXPECT_TRUE(all);
  EXPECT_THAT(arguments, ElementsAre("--flags="));
}

}  // namespace
}  // namespace warpwatch
