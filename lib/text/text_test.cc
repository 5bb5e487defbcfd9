#include "lib/text/text.h"

#include "lib/text/version.h"
#include "tests/support/checks.h"
#include "tests/support/property.h"

namespace warpwatch {
namespace {

TEST(Text, WhatIsJoinedForAShellSplitsBackIntoTheSameWords) {
  ExpectAlways(
      [](const Strings& words) { RC_ASSERT(Must(SplitWords(ShellJoin(words))) == words); });
}

TEST(Text, QuotesKeepAFlagTogether) {
  EXPECT_THAT(Must(SplitWords(R"(-O3  -Xcompiler "-Wall -g" -DS=\"x\")")),
              ElementsAre("-O3", "-Xcompiler", "-Wall -g", "-DS=\"x\""));
  EXPECT_THAT(ErrorOf(SplitWords("-D'x")), HasSubstr("not closed"));
}

TEST(Text, ALengthOfTimeNeedsAUnitAndMustBePositive) {
  EXPECT_EQ(Must(ParseSeconds("1h 30m")), 5400);
  for (const char* bad : {"5", "0s", "-1m", "inf", ""}) {
    EXPECT_THAT(ErrorOf(ParseSeconds(bad)), HasSubstr("like 90s")) << bad;
  }
}

TEST(Text, BytesThatAreNotTextAreDropped) {
  EXPECT_EQ(ValidText(std::string("caf\xc3\xa9 \xff\0!", 9)), "café !");
}

TEST(Text, LabelsSplitAtTheFirstEqualsSign) {
  EXPECT_EQ(Must(ParseLabels({"rack=a=1"})).at("rack"), "a=1");
  EXPECT_THAT(ErrorOf(ParseLabels({"rack"})), HasSubstr("KEY=VALUE"));
  EXPECT_THAT(ErrorOf(ParseLabels({"a=1", "a=2"})), HasSubstr("twice"));
}

TEST(Version, ComparesByNumberAndCoversWholeNumbersOnly) {
  EXPECT_TRUE(OlderVersion()("12.9.86", "12.10.1"));
  EXPECT_TRUE(VersionCovers("12.6", "12.6.85"));
  EXPECT_FALSE(VersionCovers("12.6", "12.60.1"));
  EXPECT_FALSE(VersionCovers("", "12.6.85"));
}

TEST(Text, ATimeIsShownInAUnitThatKeepsItsDigits) {
  EXPECT_EQ(FormatSeconds(8.6e-9), "8.60 ns");
  EXPECT_EQ(FormatSeconds(391.6e-6), "391.6 µs");
}

TEST(Text, OnlyACloseWordIsSuggested) {
  const Strings known = {"submit", "show", "gc", "regressions", "--toolkit", "--all"};
  EXPECT_EQ(Suggestion("sumbit", known), "; did you mean submit?");
  EXPECT_EQ(Suggestion("shwo", known), "; did you mean show?");
  EXPECT_EQ(Suggestion("regr", known), "; did you mean regressions?");
  EXPECT_EQ(Suggestion("--tolkit", known), "; did you mean --toolkit?");
  for (const char* word : {"run", "bench", "frobnicate", "--cpu", "--", ""})
    EXPECT_EQ(Suggestion(word, known), "") << word;
}

}  // namespace
}  // namespace warpwatch
