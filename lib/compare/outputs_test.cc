#include "lib/compare/outputs.h"

#include "lib/compare/compare.h"
#include "tests/support/test_runs.h"

namespace warpwatch {
namespace {

constexpr char kRight[] = "";
constexpr char kWrong[] = "referee_differences { argument: 1 type: 'i32' elements: 5 }";

// A replayed launch of "k", whose two builds have these fields.
std::string RefereedLaunch(const std::string& base, const std::string& candidate) {
  return fmt::format(
      "launches {{ compared_outputs: true changed_memory: true "
      "builds {{ variant: 0 refereed: true referees_agree: true {} }} "
      "builds {{ variant: 1 refereed: true referees_agree: true {} }} }}",
      base, candidate);
}

// `more` is added to a run of two variants.
v1::Comparison CompareRunWith(const std::string& more) {
  v1::RunResult run = TestRun({{256, 10, 100}}, {{256, 10, 100}});
  run.MergeFrom(Proto<v1::RunResult>(more));
  const v1::BuildSpec spec;
  const v1::BuildResult build;
  std::array<Evidence, 2> sides;
  for (const std::uint32_t index : {0, 1}) {
    sides[index] = {.spec = &spec, .build = &build, .run = &run, .index = index};
    sides[index].side.set_state(v1::SIDE_STATE_TIMED);
  }
  return Compare(sides[0], &sides[1], Proto<v1::RunSpec>("effort { method: METHOD_AUTO }"));
}

v1::Comparison CompareReplayOf(const std::string& launches, const std::string& more = "") {
  return CompareRunWith("method: METHOD_AUTO guide: 0 processes { replay { " + launches + " } }" +
                        more);
}

TEST(Outputs, ABaseThatIsWrongInAnyLaunchIsNotARightBase) {
  const std::string only_candidate = RefereedLaunch(kRight, kWrong);
  EXPECT_EQ(CompareReplayOf(only_candidate).verdict(), v1::VERDICT_BROKEN);
  const v1::Comparison both = CompareReplayOf(only_candidate + RefereedLaunch(kWrong, kWrong));
  EXPECT_EQ(both.verdict(), v1::VERDICT_SAME);
  EXPECT_TRUE(both.kernels(0).output().base_wrong());
}

TEST(Outputs, ALaterFaultIsNotHiddenByAnEarlierAgreement) {
  const v1::Comparison comparison = CompareReplayOf(
      RefereedLaunch(kRight, kRight), "obstacles { kernel: 0 variant: 1 reason: 'fault' }");
  EXPECT_FALSE(comparison.kernels(0).has_output());
  EXPECT_EQ(comparison.outputs_uncompared().at(0).reason(), "fault");
}

TEST(Outputs, ABuildThatDidNotRepeatItselfIsNotIdentical) {
  EXPECT_EQ(
      CompareReplayOf(RefereedLaunch("unrepeatable: true", kRight)).kernels(0).output().state(),
      v1::OUTPUT_STATE_UNREPEATABLE);
}

TEST(Outputs, AWorkerThatIgnoredTheMethodIsReported) {
  EXPECT_EQ(CompareRunWith("").outputs_uncompared().at(0).reason(), "old_worker");
}

}  // namespace
}  // namespace warpwatch
