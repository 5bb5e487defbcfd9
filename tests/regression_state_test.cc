// A regression's state follows the evidence, through nights, imports and triage.
#include <random>

#include "lib/report/regressions.h"
#include "server/store/regression_states.h"
#include "server/store/series.h"
#include "server/store/webhooks.h"
#include "tests/support/given_history.h"
#include "tests/support/test_database.h"

namespace warpwatch {
namespace {

using Times = std::map<std::string, double>;

class RegressionStates : public DatabaseTest {
 protected:
  RegressionStates() {
    Must(InsertWebhook(database_, Proto<v1::Webhook>("url: 'http://127.0.0.1/'"), "secret"));
  }

  // Each gives the next day's results, and has a suite of its own.
  v1::Night Nights(int count, const Times& times, const std::string& entry = "") {
    v1::Night night;
    for (int i = 0; i < count; ++i) night = RunNight(database_, {NextReading(entry, times)});
    return night;
  }
  void Imports(int count, const Times& times, const std::string& suite = "i") {
    for (int i = 0; i < count; ++i) {
      const v1::Reading reading = NextReading(fmt::format("track {{ suite: '{}' }}", suite), times);
      ImportReading(database_, reading, Must(database_.Now()));
    }
  }

  v1::Reading NextReading(const std::string& entry, Times times) {
    Advance(absl::Hours(24));
    for (auto& [name, time] : times) time *= std::lognormal_distribution<double>(0, 0.001)(random_);
    return ReadingWith(entry, times);
  }

  std::vector<v1::Regression> Regressions(const std::string& suite = "",
                                          const std::string& state = "") {
    v1::ListRegressionsRequest request;
    if (!state.empty()) Must(AddStateFilter(state, request));
    request.set_suite(suite);
    request.set_limit(1000);
    const auto page = Must(database_.With<v1::ListRegressionsResponse>(
        [&](Transaction& transaction) { return ListRegressions(transaction, request, ""); }));
    return {page.regressions().begin(), page.regressions().end()};
  }

  v1::Regression Only() {
    const std::vector<v1::Regression> all = Regressions();
    if (all.size() != 1) throw std::runtime_error(Count(all.size(), "regression"));
    return all[0];
  }

  // Returns the warning.
  std::string Mark(std::int64_t regression, v1::RegressionState state) {
    v1::TriageRegressionRequest event;
    event.set_regression(regression);
    event.set_state(state);
    return Must(Triage(database_, event, "")).warning();
  }

  // The messages that the webhook was sent, apart from digests.
  Strings Announcements() {
    return Must(database_.With<Strings>([](Transaction& transaction) {
      return TextColumn(
          transaction.Query(
              "SELECT subject FROM deliveries WHERE subject NOT LIKE 'digest%' ORDER BY id"),
          "subject");
    }));
  }

  bool IsReportedAsSlow(const std::string& suite, const std::string& kernel) {
    return std::ranges::any_of(Regressions(suite), [&](const v1::Regression& regression) {
      return regression.state() != v1::REGRESSION_STATE_FIXED &&
             std::ranges::any_of(regression.kernels(), [&](const v1::Suspect& suspect) {
               return suspect.name() == kernel && EndingWords(suspect).empty();
             });
    });
  }

  void ExpectConsistent() {
    std::set<std::string> numbers;
    for (const v1::Regression& regression : Regressions()) {
      numbers.insert(fmt::format("regression-{}", regression.regression()));
      if (regression.closure() != v1::CLOSURE_UNSPECIFIED) {
        EXPECT_EQ(regression.state(), v1::REGRESSION_STATE_FIXED);
        continue;
      }
      double worst = 0;
      for (const v1::Suspect& suspect : regression.kernels()) {
        if (EndingWords(suspect).empty()) worst = std::max(worst, suspect.ratio());
      }
      EXPECT_EQ(EndingWords(regression.kernels(0)), "");
      EXPECT_EQ(regression.ratio(), worst);
    }
    for (const std::string& subject : Announcements())
      EXPECT_TRUE(!subject.starts_with("regression") || numbers.contains(subject)) << subject;
  }

  std::mt19937 random_{1};
};

TEST_F(RegressionStates, OneThatIsMarkedFixedReopensOnlyIfItIsStillSlow) {
  Nights(6, {{"k", 1}});
  Nights(2, {{"k", 1.5}});
  Mark(1, v1::REGRESSION_STATE_FIXED);
  EXPECT_THAT(Nights(1, {{"k", 1.5}}).reopened_regressions(), ElementsAre(1));
  EXPECT_EQ(Only().state(), v1::REGRESSION_STATE_OPEN);
  Mark(1, v1::REGRESSION_STATE_FIXED);
  Nights(1, {{"k", 1}});
  EXPECT_EQ(Only().state(), v1::REGRESSION_STATE_FIXED);
  EXPECT_THAT(Announcements(), ElementsAre("regression-1", "reopened-1-2"));
}

TEST_F(RegressionStates, AClosedOneCannotBeAcknowledgedAndSoHidesNoRelapse) {
  Nights(6, {{"k", 1}});
  Nights(4, {{"k", 1.5}});
  Nights(5, {{"k", 1}});
  EXPECT_THAT(Mark(1, v1::REGRESSION_STATE_ACKNOWLEDGED), HasSubstr("already closed (recovered)"));
  EXPECT_THAT(Nights(2, {{"k", 1.5}}).new_regressions(), ElementsAre(2));
}

TEST_F(RegressionStates, ARecoveryOfTwoNightsThatDoesNotLastReopensIt) {
  Nights(6, {{"k", 1}});
  Nights(6, {{"k", 1.5}});
  EXPECT_THAT(Nights(2, {{"k", 1}}).fixed_regressions(), ElementsAre(1));
  EXPECT_THAT(Nights(2, {{"k", 1.5}}).reopened_regressions(), ElementsAre(1));
  Nights(6, {{"k", 1.5}});
  EXPECT_EQ(Only().state(), v1::REGRESSION_STATE_OPEN);
}

TEST_F(RegressionStates, ARenamedKernelOrBenchmarkIsGoneAndNotRecovered) {
  Nights(6, {{"k", 1}});
  Nights(2, {{"k", 1.5}});
  const v1::Night night = Nights(2, {{"renamed", 1.5}});
  EXPECT_THAT(night.fixed_regressions(), IsEmpty());
  EXPECT_THAT(night.gone_regressions(), ElementsAre(1));
  EXPECT_EQ(StateWords(Only()), "gone");
  EXPECT_THAT(Regressions("", "gone"), testing::SizeIs(1));
  EXPECT_THAT(Regressions("", "recovered"), IsEmpty());
  EXPECT_THAT(Nights(1, {{"k", 1.5}}).reopened_regressions(), ElementsAre(1));
  EXPECT_THAT(Nights(1, {{"k", 1.5}}, "track { benchmark: 'other' }").gone_regressions(),
              ElementsAre(1));
}

TEST_F(RegressionStates, ItIsHeadedByWhatIsStillSlow) {
  Nights(6, {{"worse", 1}, {"lasting", 1}});
  Nights(4, {{"worse", 2}, {"lasting", 1.2}});
  EXPECT_NEAR(Only().seconds_lost(), 12, 0.1);
  Nights(2, {{"worse", 1}, {"lasting", 1.2}});
  EXPECT_THAT(Headline(Only()), AllOf(testing::StartsWith("lasting is "), Not(HasSubstr("more"))));
  EXPECT_NEAR(Only().ratio(), 1.2, 0.01);
  EXPECT_NEAR(Only().seconds_lost(), 2, 0.1);
}

TEST_F(RegressionStates, APartialFixLeavesItOpenAtTheSizeThatRemains) {
  for (const std::string suite : {"s", "i"}) {
    SCOPED_TRACE(suite);
    const auto measure = [&](int days, double time) {
      if (suite == "s") Nights(days, {{"k", time}});
      if (suite == "i") Imports(days, {{"k", time}});
      return Regressions(suite);
    };
    measure(8, 1);
    const std::int64_t number = measure(6, 2).at(0).regression();
    Mark(number, v1::REGRESSION_STATE_FIXED);
    for (const double time : {1.3, 1.12, 2.0}) {
      const std::vector<v1::Regression> all = measure(5, time);
      ASSERT_EQ(all.size(), 1);
      EXPECT_EQ(all[0].state(), v1::REGRESSION_STATE_OPEN);
      EXPECT_NEAR(all[0].ratio(), time, 0.01);
      EXPECT_NEAR(all[0].kernels(0).after(), time, 0.01);
      EXPECT_NEAR(all[0].seconds_lost(), 10 * (time - 1), 0.1);
    }
    EXPECT_EQ(measure(3, 1).at(0).closure(), v1::CLOSURE_RECOVERED);
  }
}

TEST_F(RegressionStates, ASlowdownIsFoundAfterImportsWereBrokenForLongerThanTheWindow) {
  Imports(14, {{"k", 1}});
  for (int day = 0; day < 71; ++day) {
    v1::Reading reading = NextReading("track { suite: 'i' }", {{"k", 1}});
    *reading.mutable_rows(0)->mutable_figures() = Proto<v1::Figures>("broken: 'no memory'");
    ImportReading(database_, reading, Must(database_.Now()));
  }
  for (const int days : {5, 70}) {
    Imports(days, {{"k", 2}});
    ASSERT_TRUE(IsReportedAsSlow("i", "k"));
    EXPECT_NEAR(Regressions().at(0).ratio(), 2, 0.01);
  }
}

TEST_F(RegressionStates, AnIgnoredOneDoesNotTakeInALargerSlowdown) {
  const absl::Time start = Must(database_.Now()) - absl::Hours(24 * 12);
  for (const auto& [lane, slow] : {std::pair("small", 1.2), {"large", 3.0}}) {
    for (int day = 0; day < 12; ++day) {
      const v1::Reading reading =
          ReadingWith(fmt::format("track {{ lane: '{}' }}", lane), {{"k", day < 7 ? 1 : slow}});
      ImportReading(database_, reading, start + day * absl::Hours(24));
    }
    Mark(1, v1::REGRESSION_STATE_IGNORED);
  }
  const std::vector<v1::Regression> all = Regressions();
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(all[0].state(), v1::REGRESSION_STATE_OPEN);
  EXPECT_NEAR(all[0].ratio(), 3, 0.01);
}

TEST_F(RegressionStates, AChangeInWeeklyImportsIsAnnounced) {
  for (int week = 0; week < 10; ++week) {
    Advance(absl::Hours(24 * 7));
    Imports(1, {{"k", week < 7 ? 1 : 1.5}});
  }
  EXPECT_THAT(Announcements(), ElementsAre("regression-1"));
}

TEST_F(RegressionStates, AnAnnouncedOneThatProvesWrongKeepsItsNumberAndIsWithdrawn) {
  Imports(6, {{"k", 1}});
  Imports(1, {{"k", 1.5}});
  const v1::Reading second = NextReading("track { suite: 'i' }", {{"k", 1.5}});
  const absl::Time time = Must(database_.Now());
  ImportReading(database_, second, time);
  const std::string headline = Headline(Only());
  ImportReading(database_, second, time, /*remove=*/true);
  EXPECT_EQ(StateWords(Only()), "withdrawn");
  EXPECT_EQ(Headline(Only()), "Withdrawn: " + headline);
  ImportReading(database_, second, time);
  EXPECT_EQ(Only().state(), v1::REGRESSION_STATE_OPEN);
  EXPECT_THAT(Announcements(), ElementsAre("regression-1", "withdrawn-1-1", "reopened-1-2"));
}

TEST_F(RegressionStates, NightsGoOnAndFindRegressionsAfterTheClockWasAYearAhead) {
  const auto sweep = Proto<v1::Sweep>("name: 'due' schedule: '0 2 * * *' time_zone: 'UTC'");
  Nights(6, {{"k", 1}});
  Advance(absl::Hours(24 * 365));
  Nights(1, {{"k", 1}});
  Must(StoreSweep(database_, sweep, {}, Must(NextTimeOf(sweep, Must(database_.Now()))), false));
  Advance(-absl::Hours(24 * 365));
  Must(AdvanceNights(database_, ""));
  EXPECT_LT(ToTime(Must(LoadSweep(database_, "due")).next_time()),
            Must(database_.Now()) + absl::Hours(25));
  Must(RemoveSweep(database_, "due"));
  EXPECT_THAT(Nights(2, {{"k", 1.5}}).new_regressions(), ElementsAre(1));
}

// A job that compared the two builds side by side found these kernels more than 2% slower and
// faster.
TEST_F(RegressionStates, RecordedNightsOfARealGpuGiveTheirTwoChangesAndOneRecovery) {
  const std::set<std::string> slower = {"mc_paths<true>", "nbody_pow", "nbody_powf", "sgemm",
                                        "stencil<long>"};
  const std::set<std::string> faster = {"block_solve<7>", "block_solve<9>", "mc_paths<false>",
                                        "nbody_tile",     "reg_sort<60>",   "stencil<int>"};
  std::vector<Strings> kernels;
  for (const std::string& line :
       Split(Must(ReadFile(SourceFile("tests/fixtures/nights/h200.txt"))), "\n")) {
    if (!line.starts_with('#')) kernels.push_back(Split(line, " "));
  }
  std::map<std::size_t, std::string> news;
  for (std::size_t night = 1; 2 * night < kernels[0].size(); ++night) {
    v1::Reading reading = NextReading(night >= 17 && night <= 24 ? "source: 'def'" : "", {});
    for (const Strings& words : kernels) {
      v1::NamedFigures& row = *reading.add_rows() =
          ReadingWith("", {{words[0], std::stod(words[2 * night - 1])}}).rows(0);
      row.mutable_figures()->set_error(std::stod(words[2 * night]));
    }
    const v1::Night report = RunNight(database_, {reading});
    for (const std::int64_t number : report.new_regressions())
      news[night] += fmt::format("new {};", number);
    for (const std::int64_t number : report.fixed_regressions())
      news[night] += fmt::format("fixed {};", number);
  }
  EXPECT_EQ(news, (std::map<std::size_t, std::string>{{18, "new 1;"}, {26, "new 2;fixed 1;"}}));
  for (const v1::Regression& regression : Regressions()) {
    std::set<std::string> names;
    for (const v1::Suspect& suspect : regression.kernels()) names.insert(suspect.name());
    EXPECT_EQ(names, regression.regression() == 1 ? slower : faster);
  }
}

// Two kernels turn slow and fast at random, in a sweep and in imports, while people triage.
TEST_F(RegressionStates, WhatIsSlowIsReportedAndWhatIsNotIsNotInAnyOrderOfEvents) {
  constexpr int kDaysToSettle = 5;
  std::map<std::string, Times> levels = {{"s", {{"a", 1}, {"b", 1}}}, {"i", {{"a", 1}, {"b", 1}}}};
  const auto measure = [&](const std::string& suite, int days) {
    if (suite == "s") Nights(days, levels[suite]);
    if (suite == "i") Imports(days, levels[suite]);
  };
  for (const auto& [suite, times] : levels) measure(suite, 8);
  for (int step = 0; step < 60; ++step) {
    SCOPED_TRACE(step);
    const std::string suite = random_() % 2 == 0 ? "s" : "i";
    const std::string kernel = random_() % 2 == 0 ? "a" : "b";
    double& level = levels[suite][kernel];
    if (random_() % 2 == 0) level = level == 1 ? 1.2 + 0.1 * static_cast<double>(random_() % 4) : 1;
    for (int day = 0; day < kDaysToSettle; ++day) {
      if (const auto all = Regressions(); !all.empty() && random_() % 2 == 0)
        Mark(all[random_() % all.size()].regression(),
             static_cast<v1::RegressionState>(1 + random_() % 4));
      measure(suite, 1);
      ExpectConsistent();
    }
    for (const auto& [name, time] : levels[suite])
      ASSERT_EQ(IsReportedAsSlow(suite, name), time > 1) << suite << " " << name;
  }
}

TEST_F(RegressionStates, ALongHistoryGivesTheSameRegressionsInAnyOrderOfImports) {
  std::vector<std::pair<absl::Time, v1::Reading>> days;
  for (int day = 0; day < 100; ++day) {
    const Times times = {{"a", day >= 15 && day < 66 ? 1.2 : 1},
                         {"b", day >= 48 ? 1.3 : 1},
                         {"c", day >= 96 ? 2 : 1}};
    v1::Reading reading = NextReading("", times);
    days.emplace_back(Must(database_.Now()), std::move(reading));
  }
  for (const std::string suite : {"ordered", "shuffled"}) {
    for (auto [time, reading] : days) {
      reading.mutable_entry()->mutable_track()->set_suite(suite);
      ImportReading(database_, reading, time);
    }
    Strings found;
    for (const v1::Regression& regression : Regressions(suite)) {
      if (regression.kernels().empty()) continue;
      found.push_back(fmt::format("{} {} {}", regression.kernels(0).name(),
                                  FormatDate(regression.first_seen()), StateWords(regression)));
    }
    EXPECT_THAT(found, ElementsAre("c 2001-12-15 open", "b 2001-10-28 open", "a 2001-09-25 fixed"))
        << suite;
    std::ranges::shuffle(days, random_);
  }
  ExpectConsistent();
}

}  // namespace
}  // namespace warpwatch
