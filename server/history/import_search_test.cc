#include "server/history/import_search.h"

#include <numbers>
#include <random>

#include "tests/support/checks.h"
#include "tests/support/imports_in_turn.h"

namespace warpwatch {
namespace {

class ImportSearch : public testing::Test {
 protected:
  // `level` gives the value without noise, for a day.
  std::vector<double> Noisy(int days, double noise, const std::function<double(int)>& level) {
    std::vector<double> values(days);
    for (int day = 0; day < days; ++day)
      values[day] = level(day) * std::lognormal_distribution<double>(0, noise)(random_);
    return values;
  }

  static double Wave(int day) { return 100 + 3.5 * std::sin(2 * std::numbers::pi * day / 24); }

  std::mt19937 random_{1};
};

TEST_F(ImportSearch, YoungSteadySeriesRaiseNothing) {
  std::vector<std::vector<double>> series(1000);
  for (std::vector<double>& values : series) values = Noisy(30, 0.01, [](int) { return 100; });
  EXPECT_THAT(ImportInTurn(series).ever_raised, IsEmpty());
}

TEST_F(ImportSearch, AWaveRaisesNothingButAStepInItIsFound) {
  EXPECT_THAT(ImportInTurn({Noisy(120, 0.005, Wave)}).ever_raised, IsEmpty());
  const auto stepped = [](int day) { return Wave(day) * (day < 70 ? 1 : 1.25); };
  EXPECT_THAT(ImportInTurn({Noisy(120, 0.005, stepped)}).standing, ElementsAre(70));
}

TEST_F(ImportSearch, OneUnitOfARoundedFigureIsNoStepButThreeAre) {
  const auto rounded = [&](const std::function<double(int)>& level) {
    std::vector<double> values = Noisy(100, 0.005, level);
    for (double& value : values) value = std::round(value);
    return ImportInTurn({values}).ever_raised;
  };
  EXPECT_THAT(rounded([](int day) { return Wave(day) * 0.195; }), IsEmpty());
  EXPECT_THAT(rounded([](int day) { return day < 60 ? 19.5 : 22.5; }), ElementsAre(60));
}

TEST_F(ImportSearch, TwoSpeedsRaiseNothing) {
  const auto speed = [&](int) { return random_() % 4 == 0 ? 75 : 100; };
  EXPECT_THAT(ImportInTurn({Noisy(150, 0.01, speed)}).ever_raised, IsEmpty());
}

TEST_F(ImportSearch, AStepIsFoundOnceWhereverItFallsAmongTheStages) {
  for (int step = 4; step < 90; ++step) {
    const auto level = [&](int day) { return day < step ? 100 : 106; };
    EXPECT_THAT(ImportInTurn({Noisy(170, 0.003, level)}).standing, ElementsAre(step));
  }
}

}  // namespace
}  // namespace warpwatch
