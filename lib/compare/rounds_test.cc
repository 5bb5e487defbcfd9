#include "lib/compare/rounds.h"

#include "tests/support/test_runs.h"

namespace warpwatch {
namespace {

// Each process takes a second.
int RoundsFor(const std::vector<Launches>& base, const std::vector<Launches>& candidate,
              const std::string& effort = "budget_seconds: 120", const std::string& build = "") {
  const auto spec = Proto<v1::RunSpec>("effort {" + effort + "}");
  const std::vector<v1::BuildResult> builds(2, Proto<v1::BuildResult>(build));
  int done = 0;
  while (WantsAnotherRound(spec, TestRun(base, candidate, done), builds, done, 2 * done)) ++done;
  return done;
}

const Launches kQuiet = {256, 10, 4000};
const Launches kNoisy = {256, 10, 4000, 0.05};
const Launches kSmallAndNoisy = {256, 10, 10, 0.05, 1};

TEST(Rounds, EachIsTheReverseOfTheOneBefore) {
  EXPECT_THAT(OrderOfRound(0, 3), ElementsAre(0, 1, 2));
  EXPECT_THAT(OrderOfRound(1, 3), ElementsAre(2, 1, 0));
}

TEST(Rounds, StopWhenAllIsDecided) {
  EXPECT_EQ(RoundsFor({kQuiet}, {kQuiet}), 4);
  EXPECT_EQ(RoundsFor({kQuiet}, {{256, 10, 4100}}), 6);
}

TEST(Rounds, ContinueWithinTheBudgetOnlyForKernelsThatMatter) {
  EXPECT_EQ(RoundsFor({kNoisy}, {kNoisy}, "budget_seconds: 40"), 20);
  EXPECT_EQ(RoundsFor({kNoisy}, {kNoisy}, "budget_seconds: 1"), 2);
  EXPECT_EQ(RoundsFor({kQuiet, kSmallAndNoisy}, {kQuiet, kSmallAndNoisy}), 6);
  EXPECT_EQ(RoundsFor({kQuiet, kSmallAndNoisy}, {kQuiet, kSmallAndNoisy},
                      "budget_seconds: 40 thorough: true"),
            20);
  EXPECT_EQ(RoundsFor({kQuiet}, {kQuiet}, "rounds: 9"), 9);
}

TEST(Rounds, IdenticalCodeSettlesANoisyKernelUnlessOnlySamplesCount) {
  const std::string build = "kernels { mangled_name: 'k' code_digest: 'a' }";
  EXPECT_EQ(RoundsFor({kNoisy}, {kNoisy}, "budget_seconds: 40", build), 4);
  EXPECT_EQ(RoundsFor({kNoisy}, {kNoisy}, "budget_seconds: 40 samples_only: true", build), 20);
}

}  // namespace
}  // namespace warpwatch
