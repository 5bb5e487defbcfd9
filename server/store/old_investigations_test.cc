#include "server/store/old_investigations.h"

#include "lib/compare/line_growth.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(OldInvestigations, GainTheFieldsThatTheirSentencesHeld) {
  auto stored = Proto<v1::GetInvestigationResponse>(R"pb(
    kernels {
      findings { kind: "fp64_line" text: "FP64 at a.cu:7, 0 → 12 instructions: y = x ? 1.0 : at;" }
      workarounds { correctness: "it passes the benchmark's check" }
      workarounds { correctness: "out.bin differs by 1e-7" }
      workarounds {}
    }
    case {
      inquiries {
        comparison {
          candidate { state: SIDE_STATE_BROKEN reason: "its build with nvcc 12.6.85 failed" }
        }
      }
    })pb");
  UpgradeInvestigation(stored);
  const v1::Explanation& explanation = stored.kernels(0);
  EXPECT_EQ(explanation.findings(0).line().source(), "y = x ? 1.0 : at;");
  EXPECT_EQ(WithoutSource(explanation.findings(0)).text(), "FP64 at a.cu:7, 0 → 12 instructions");
  EXPECT_EQ(explanation.workarounds(0).verification(), v1::VERIFICATION_CHECK_PASSED);
  EXPECT_EQ(explanation.workarounds(1).verification(), v1::VERIFICATION_OUTPUT_WITHIN_TOLERANCE);
  EXPECT_EQ(explanation.workarounds(2).verification(), v1::VERIFICATION_UNSPECIFIED);
  EXPECT_TRUE(stored.case_().inquiries(0).comparison().candidate().build_failed());
}

}  // namespace
}  // namespace warpwatch
