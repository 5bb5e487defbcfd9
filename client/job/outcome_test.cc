#include "client/job/outcome.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

std::string Compared(const std::string& benchmark, const std::string& base,
                     const std::string& candidate, const std::string& verdict) {
  return fmt::format(
      "comparisons {{ benchmark: '{}' base {{ label: 'a' state: SIDE_STATE_{} }} "
      "candidate {{ label: 'b' state: SIDE_STATE_{} }} verdict: VERDICT_{} }}",
      benchmark, base, candidate, verdict);
}

int StatusFor(const std::string& report, const Strings& fail_on = {}) {
  return OutcomeOf(Proto<v1::GetReportResponse>(report), Must(ParseFailOn(fail_on))).status;
}

const std::string kSame = Compared("same", "TIMED", "TIMED", "SAME");
const std::string kSlower = Compared("slower", "TIMED", "TIMED", "SLOWER");
const std::string kAborted = Compared("aborted", "ABORTED", "ABORTED", "NOT_MEASURED");
const std::string kUnsupported = Compared("old", "COMPILED", "UNSUPPORTED", "UNSUPPORTED");

TEST(Outcome, BadInputOutranksARegressionWhichOutranksAFarmFailure) {
  EXPECT_EQ(StatusFor(Compared("bad", "BROKEN", "BROKEN", "BROKEN") + kSlower + kAborted), 2);
  EXPECT_EQ(StatusFor(kSlower + kAborted), 1);
  EXPECT_EQ(StatusFor(Compared("new", "TIMED", "BROKEN", "BROKEN")), 1);
  EXPECT_EQ(StatusFor(kSame + kAborted), 3);
  EXPECT_EQ(StatusFor(kSame), 0);
}

TEST(Outcome, UnsupportedMattersOnlyIfTheCandidateWasComparedNowhere) {
  EXPECT_EQ(StatusFor(kUnsupported + kSame), 0);
  EXPECT_EQ(StatusFor(kUnsupported), 3);
}

TEST(Outcome, FailOnChangesWhatCountsAsWorse) {
  EXPECT_EQ(StatusFor(kSlower, {"none"}), 0);
  EXPECT_EQ(StatusFor(kSlower, {"broken", "AT_RISK"}), 0);
  EXPECT_EQ(StatusFor(kUnsupported + kSame, {"unsupported"}), 1);
  EXPECT_THAT(ErrorOf(ParseFailOn({"slow"})), HasSubstr("slower, at-risk"));
}

}  // namespace
}  // namespace warpwatch
