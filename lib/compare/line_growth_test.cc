#include "lib/compare/line_growth.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(LineGrowth, LeavingOutTheSourceKeepsThePlaceAndTheCounts) {
  const v1::Finding finding = LineFinding(FindingKind::kFp64Line, Proto<v1::LineGrowth>(R"pb(
                                            place: "a instructions: b.cu:7"
                                            candidate_instructions: 3
                                            source: "y = secret * 0.5;")pb"));
  EXPECT_EQ(finding.text(),
            "FP64 at a instructions: b.cu:7, 0 → 3 instructions: y = secret * 0.5;");
  EXPECT_EQ(WithoutSource(finding).text(), "FP64 at a instructions: b.cu:7, 0 → 3 instructions");
  EXPECT_THAT(WithoutSource(finding).DebugString(), Not(HasSubstr("secret")));
}

TEST(LineGrowth, AFindingStoredWithoutFieldsLosesItsWholeText) {
  const auto stored = Proto<v1::Finding>("kind: 'local_line' text: 'at a.cu:7: secret[i] = 1;'");
  EXPECT_EQ(WithoutSource(stored).text(), "more local memory instructions at one source line");
}

}  // namespace
}  // namespace warpwatch
