#include "lib/stats/change_points.h"

#include <random>

#include "tests/support/checks.h"
#include "tests/support/property.h"

namespace warpwatch {
namespace {

// A series with 0.2% noise, from segments that are given as {number of nights, level}.
std::vector<Observation> Nights(const std::vector<std::pair<int, double>>& segments,
                                unsigned seed = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<double> noise(0, 0.002);
  std::vector<Observation> series;
  for (const auto& [count, level] : segments) {
    for (int i = 0; i < count; ++i) series.push_back({std::log(level) + noise(random), 0.002});
  }
  return series;
}

// The starts of the regressions that more than one observation shows.
std::vector<std::size_t> SureStarts(const std::vector<Observation>& series, std::size_t from = 0) {
  std::vector<std::size_t> starts;
  for (const AdverseChange& change : FindAdverseChanges(series, 0.01, from)) {
    if (!change.lone) starts.push_back(change.first_bad);
  }
  return starts;
}

TEST(ChangePoints, AStepIsFoundWhereItIsAndASpikeIsNot) {
  ExpectAlways([] {
    const int before = *rc::gen::inRange(3, 60);
    const int between = *rc::gen::inRange(3, 60);
    const double step = 1 + *rc::gen::inRange(4, 300) / 100.0;
    const double spike = 1 + *rc::gen::inRange(3, 300) / 100.0;
    const auto series =
        Nights({{before, 1}, {1, spike}, {between, 1}, {*rc::gen::inRange(3, 30), step}},
               *rc::gen::arbitrary<unsigned>());
    RC_ASSERT(SureStarts(series) ==
              std::vector<std::size_t>{static_cast<std::size_t>(before + 1 + between)});
  });
}

TEST(ChangePoints, TheNewestNightAloneIsOnlyASuspicion) {
  const auto found = FindAdverseChanges(Nights({{20, 1}, {1, 1.5}}), 0.01);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_TRUE(found[0].lone);
}

TEST(ChangePoints, ABigStepHidesNoLaterStepAndAKnownStepIsNotFoundAgain) {
  const auto series = Nights({{20, 1}, {4, 7}, {3, 7.25}});
  EXPECT_THAT(SureStarts(series), ElementsAre(20, 24));
  EXPECT_THAT(SureStarts(series, 20), ElementsAre(24));
  EXPECT_THAT(SureStarts(Nights({{6, 1}, {1, 1.5}, {5, 1.65}})), ElementsAre(6, 7));
  EXPECT_THAT(SureStarts(Nights({{6, 1}, {1, 1.5}, {5, 1.65}}), 6), ElementsAre(7));
}

TEST(ChangePoints, AnImprovementIsNotARegressionButLosingItIs) {
  EXPECT_THAT(SureStarts(Nights({{10, 1}, {10, 0.8}})), IsEmpty());
  EXPECT_THAT(SureStarts(Nights({{10, 1}, {10, 0.8}, {3, 1}})), ElementsAre(20));
}

TEST(ChangePoints, SmallRisesAddUpToDrift) {
  std::vector<std::pair<int, double>> slope = {{30, 1}};
  for (int i = 1; i <= 30; ++i) slope.emplace_back(1, 1 + 0.001 * i);
  const auto found = FindAdverseChanges(Nights(slope), 0.01);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_TRUE(found[0].drift);
}

TEST(ChangePoints, ASmallStepCountsOnlyWhereTheToolsChanged) {
  auto series = Nights({{20, 1}, {5, 1.015}});
  EXPECT_THAT(SureStarts(series), IsEmpty());
  series[20].marked = true;
  EXPECT_THAT(SureStarts(series), ElementsAre(20));
}

TEST(ChangePoints, AKernelThatAlsoGotErraticIsStillFound) {
  EXPECT_THAT(SureStarts(Nights({{30, 1}, {1, 1.3}, {1, 1.4}, {1, 1.25}, {1, 1.33}})),
              ElementsAre(30));
}

}  // namespace
}  // namespace warpwatch
