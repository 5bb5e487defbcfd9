#include "lib/compare/risk.h"

#include "lib/compare/gates.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

// `change` is text that alters a row whose two sides are alike.
v1::KernelComparison Graded(const std::string& change) {
  auto row = Proto<v1::KernelComparison>(R"(verdict: VERDICT_CHANGED_CODE
      base { registers: 128 stack_bytes: 0 schedule {
        issue_cycles: 1000 memory_waits: 10 work: 100 busy_cycles: 400 global_accesses: 40 } })");
  *row.mutable_candidate() = row.base();
  row.MergeFrom(Proto<v1::KernelComparison>(change));
  GradeRisk(row);
  return row;
}

TEST(Risk, IsHighForMoreWaitsOrMuchLocalMemoryAndLeavesTheVerdict) {
  const v1::KernelComparison waits = Graded("candidate { schedule { memory_waits: 13 } }");
  EXPECT_EQ(waits.risk(), v1::RISK_HIGH);
  EXPECT_TRUE(HasEstimate(waits.base(), waits.candidate()));
  EXPECT_EQ(waits.verdict(), v1::VERDICT_CHANGED_CODE);
  EXPECT_EQ(waits.findings(0).text(),
            "an estimated 20% more cycles, with 10 → 13 waits for memory");
  EXPECT_EQ(Graded("verdict: VERDICT_AT_RISK candidate { stack_bytes: 800 }").risk(),
            v1::RISK_HIGH);
  EXPECT_EQ(Graded("verdict: VERDICT_AT_RISK candidate { stack_bytes: 16 }").risk(), v1::RISK_LOW);
  EXPECT_TRUE(Graded("candidate { schedule { memory_waits: 4 } }").improved());
}

TEST(Risk, WaitsCountWhereWarpsAreFewAndInstructionsWhereAccessesAre) {
  const std::string many_warps = "base { registers: 32 } ";
  const std::string waits = "candidate { schedule { memory_waits: 13 } }";
  const std::string instructions = "candidate { schedule { busy_cycles: 440 } }";
  EXPECT_EQ(Graded(many_warps + waits).risk(), v1::RISK_UNSPECIFIED);
  EXPECT_EQ(Graded(many_warps + instructions).risk(), v1::RISK_UNSPECIFIED);
  EXPECT_EQ(
      Graded(many_warps + "candidate { schedule { memory_waits: 13 busy_cycles: 440 } }").risk(),
      v1::RISK_HIGH);
  const v1::KernelComparison computes =
      Graded("base { registers: 32 schedule { global_accesses: 4 } } " + instructions);
  EXPECT_EQ(computes.risk(), v1::RISK_HIGH);
  EXPECT_EQ(computes.findings(0).text(), "an estimated 10% more cycles, for more instructions");
}

TEST(Risk, UnrollingIsNeitherARiskNorAnImprovement) {
  for (const std::string side : {"base", "candidate"}) {
    const v1::KernelComparison row = Graded(side +
                                            "{ schedule { issue_cycles: 2000 memory_waits: 20 "
                                            "work: 200 busy_cycles: 800 has_loops: true } }");
    EXPECT_EQ(row.risk(), v1::RISK_UNSPECIFIED);
    EXPECT_FALSE(row.improved());
  }
}

TEST(Risk, LessWorkIsNoRiskAndWithoutLoopsNothingIsTakenForUnrolling) {
  const std::string less =
      "{ schedule { issue_cycles: 500 memory_waits: 5 busy_cycles: 200 work: 10 ";
  EXPECT_TRUE(Graded("candidate" + less + "} }").improved());
  EXPECT_EQ(Graded("base" + less + "} }").risk(), v1::RISK_HIGH);
  for (const std::string side : {"base", "candidate"}) {
    const v1::KernelComparison row = Graded(side + less + "has_loops: true } }");
    EXPECT_FALSE(HasEstimate(row.base(), row.candidate()));
    EXPECT_EQ(row.risk(), v1::RISK_UNSPECIFIED);
    EXPECT_FALSE(row.improved());
  }
}

TEST(Risk, AGateFailsOnTheGradeOnlyIfItNamesIt) {
  const v1::KernelComparison high = Graded("candidate { schedule { memory_waits: 13 } }");
  const v1::KernelComparison low = Graded("verdict: VERDICT_AT_RISK");
  EXPECT_TRUE(Fails(high, {.high_risk = true}));
  EXPECT_FALSE(Fails(low, {.high_risk = true}));
  EXPECT_FALSE(Fails(high, {{v1::VERDICT_AT_RISK}}));
  EXPECT_TRUE(Fails(low, {{v1::VERDICT_AT_RISK}}));
}

}  // namespace
}  // namespace warpwatch
