#include "lib/stats/interval.h"

#include <cmath>
#include <random>

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(Interval, CoversTheTrueRatioAsOftenAsItClaims) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> quiet(0, 0.005), noisy(0, 0.01);
  int covered = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    std::vector<double> base, candidate;
    for (int process = 0; process < 6; ++process) {
      base.push_back(100 * quiet(random));
      candidate.push_back(105 * noisy(random));
    }
    const Estimate estimate = *EstimateChange(base, candidate);
    covered += std::abs(estimate.change - std::log(1.05)) < estimate.Margin(0.05) ? 1 : 0;
  }
  EXPECT_NEAR(covered / 4000.0, 0.95, 0.015);
}

TEST(Interval, ReadingsOnOneClockStepAreNotTakenAsExact) {
  const std::vector<double> base(6, 960), candidate(6, 992);
  EXPECT_NEAR(EstimateChange(base, candidate, 0.03)->Margin(0.001), 0.03, 1e-9);
}

TEST(Interval, OneProcessPerSideGivesNoIntervalWithoutAPrior) {
  const std::vector<double> base = {100}, candidate = {110};
  EXPECT_TRUE(std::isinf(EstimateChange(base, candidate)->Margin(0.05)));
  EXPECT_NEAR(EstimateChange(base, candidate, 0, {1e-4, 10})->Margin(0.05), 2.228 * 0.01414, 1e-4);
}

TEST(Interval, APriorWidensALuckySampleButDoesNotNarrowANoisySample) {
  const std::vector<double> lucky = {100, 100.1, 99.9}, noisy = {100, 110, 90};
  EXPECT_GT(EstimateChange(lucky, lucky, 0, {4e-4, 30})->standard_error, 0.01);
  EXPECT_EQ(EstimateChange(noisy, noisy, 0, {1e-6, 30})->standard_error,
            EstimateChange(noisy, noisy)->standard_error);
}

}  // namespace
}  // namespace warpwatch
