#include "lib/formats/output_match.h"

#include <vector>

#include "lib/formats/printed_metric.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

OutputMatch Match(const std::string& actual, const std::string& expected,
                  const std::string& check = "") {
  return MatchOutput(
      actual, expected,
      Proto<v1::OutputCheck>(check.starts_with("type") ? check : "type: 'text' " + check));
}

template <class T>
std::string Bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

TEST(OutputMatch, TextIsTheSameWhateverItsSpacingAndNotation) {
  EXPECT_EQ(Match("x1 =  1.50,-2\nnan\n", "\uFEFFx1 = 0.15D+01, -2.0\r\n\r\nNaN").difference, "");
  EXPECT_THAT(Match("x2 = 1", "x1 = 1").difference, HasSubstr("\"x2 = 1\" in place of \"x1 = 1\""));
  EXPECT_FALSE(Match("1\n2", "1").passed);
  EXPECT_FALSE(Match("nan", "1", "tolerance: 1e9").passed);
}

TEST(OutputMatch, OnlyTheChosenLinesCountAndThereMustBeOne) {
  EXPECT_TRUE(Match("time 1\nsum 5", "time 2\nsum 5", "lines: '^sum'").passed);
  EXPECT_FALSE(Match("time 1", "time 1", "lines: '^sum'").passed);
}

TEST(OutputMatch, ReportsTheLargestErrorWhetherOrNotItPasses) {
  const std::string actual = Bytes<double>({1, 2.002, 100.01});
  const std::string expected = Bytes<double>({1, 2, 100});
  const OutputMatch loose = Match(actual, expected, "type: 'f64' tolerance: 0.01");
  EXPECT_TRUE(loose.passed);
  EXPECT_EQ(loose.difference,
            "the largest error is 0.002 (0.001 relative) at number 2, which is 2.002 and not 2");
  EXPECT_THAT(Match(actual, expected, "type: 'f64' absolute: 0.005").difference,
              AllOf(HasSubstr("number 3"), HasSubstr("1 of 3 are beyond")));
  EXPECT_EQ(Match(actual, "", "type: 'f64'").difference, "it has 24 bytes and not 0");
}

TEST(OutputMatch, ReadsHalvesAndWideIntegersExactly) {
  EXPECT_THAT(Match(Bytes<std::uint16_t>({0xC100}), Bytes<std::uint16_t>({0x3C00}), "type: 'f16'")
                  .difference,
              HasSubstr("is -2.5 and not 1"));
  EXPECT_FALSE(Match(Bytes<std::uint64_t>({1ULL << 63}), Bytes<std::uint64_t>({(1ULL << 63) + 1}),
                     "type: 'u64'")
                   .passed);
}

TEST(PrintedMetric, IsTheLastOneWithThePrecisionItWasPrintedIn) {
  const auto metric = Proto<v1::Metric>(R"(pattern: 'Time = +(\\S+)')");
  const auto sample = ReadPrintedMetric("Time = 1\r\nTime =   27.70s\nTime = n/a", metric);
  EXPECT_EQ(sample->value(), 27.7);
  EXPECT_DOUBLE_EQ(sample->step(), 0.01);
  EXPECT_EQ(ReadPrintedMetric("Time = 1.5D+03", metric)->value(), 1500);
  EXPECT_FALSE(ReadPrintedMetric("Time = 1,234", metric).has_value());
}

}  // namespace
}  // namespace warpwatch
