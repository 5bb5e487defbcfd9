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

// The rounds of whole runs that follow two replays in which "k" took these times with both builds.
int RoundsAfterReplays(const Launches& launches, const std::string& load_ns) {
  const auto spec = Proto<v1::RunSpec>("effort { budget_seconds: 120 method: METHOD_AUTO }");
  const std::vector<v1::BuildResult> builds(2);
  const auto replay = Proto<v1::ProcessRecord>(fmt::format(
      "replay {{ launches {{ weight_ns: {0} whole_ns: 4e6 control_ns: 4e6 "
      "builds {{ variant: 0 load_ns: [{1}] }} builds {{ variant: 1 load_ns: [{1}] }} }} }}",
      4e6 * launches.count, load_ns));
  for (int done = 1;; ++done) {
    v1::RunResult run = TestRun({launches}, {launches}, done);
    run.set_method(v1::METHOD_AUTO);
    run.set_guide(0);
    *run.add_processes() = replay;
    *run.add_processes() = replay;
    if (!WantsAnotherRound(spec, run, builds, done, 2 * done)) return done;
  }
}

TEST(Rounds, WholeRunsTakeOverAKernelWhoseLaunchesVaryTooMuchForReplay) {
  const std::string noisy = "3.8e6, 4e6, 4.2e6";
  EXPECT_EQ(RoundsAfterReplays(kQuiet, "4e6, 4e6, 4e6"), 1);
  EXPECT_EQ(RoundsAfterReplays(kQuiet, noisy), 4);
  // They are tried, but are no more precise.
  EXPECT_EQ(RoundsAfterReplays(kNoisy, noisy), 4);
  // A whole run has nothing to average.
  EXPECT_EQ(RoundsAfterReplays({256, 1, 4000}, noisy), 1);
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

TEST(Rounds, AFocusedRunGoesOnUntilALargeChangeInTheTotalIsDecided) {
  const std::string effort = "budget_seconds: 120 focus { kernels { name: 'k' } }";
  const Launches noisy_other = {256, 10, 1000, 0.1, 1};
  const Launches halved = {256, 10, 2000};
  EXPECT_EQ(RoundsFor({kQuiet}, {halved}, effort), 2);
  EXPECT_EQ(RoundsFor({kQuiet, noisy_other}, {halved, noisy_other}, effort), 4);
}

TEST(Rounds, IdenticalCodeSettlesANoisyKernelUnlessOnlySamplesCount) {
  const std::string build = "kernels { mangled_name: 'k' code_digest: 'a' }";
  EXPECT_EQ(RoundsFor({kNoisy}, {kNoisy}, "budget_seconds: 40", build), 4);
  EXPECT_EQ(RoundsFor({kNoisy}, {kNoisy}, "budget_seconds: 40 samples_only: true", build), 20);
}

}  // namespace
}  // namespace warpwatch
