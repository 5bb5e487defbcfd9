#include "lib/stats/decision.h"

#include <array>
#include <random>

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

Answer AnswerTo(double change, double error, int processes) {
  const Question question{Estimate{change, error, 2.0 * processes - 2, 0, processes}, 1};
  return Decide({&question, 1}, 0.01).front().answer;
}

TEST(Decision, AChangeMustBeSignificantAndExceedTheThreshold) {
  EXPECT_EQ(AnswerTo(0.02, 0.001, 6), Answer::kWorse);
  EXPECT_EQ(AnswerTo(-0.02, 0.001, 6), Answer::kBetter);
  EXPECT_EQ(AnswerTo(0.005, 0.0001, 6), Answer::kSame);
  EXPECT_EQ(AnswerTo(0.02, 0.01, 6), Answer::kUndecided);
}

TEST(Decision, FewProcessesCanShowOnlyAChangeThatBimodalityCannotExplain) {
  EXPECT_EQ(AnswerTo(0.05, 0.0001, 4), Answer::kUndecided);
  EXPECT_EQ(AnswerTo(0.5, 0.0001, 2), Answer::kWorse);
}

TEST(Decision, RepeatedAnalysesOfManyNoisyKernelsRaiseFewFalseAlarms) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> time(0, 0.05);
  int alarmed = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::array<std::vector<double>, 2>> kernels(20);
    bool alarm = false;
    for (int look = 1; look <= 6; ++look) {
      std::vector<Question> questions;
      for (auto& sides : kernels) {
        for (auto& side : sides) side.insert(side.end(), {time(random), time(random)});
        questions.push_back({EstimateChange(sides[0], sides[1]), 1});
      }
      for (const Decision& decision : Decide(questions, 0.01)) {
        alarm |= decision.answer == Answer::kWorse || decision.answer == Answer::kBetter;
      }
    }
    alarmed += alarm ? 1 : 0;
  }
  EXPECT_LE(alarmed, 1);
}

}  // namespace
}  // namespace warpwatch
