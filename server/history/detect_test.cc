#include "server/history/detect.h"

#include "lib/schedule/dates.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

// One series, with an entry for each night. Night N is entry N + 1.
class Detection : public testing::Test {
 protected:
  Detection() {
    table_.columns.push_back(
        {Proto<v1::TimeSeries>("series: 7 name: 'k' method: 'kernel' unit: 's'")});
  }

  // `more` is text for the entry.
  void AddNight(const StoredFigures& figures, const std::string& more = "") {
    auto entry = Proto<v1::Entry>("job: 1 toolkit: '12.4' gpu_uuid: 'a' track { threshold: 0.01 }");
    entry.MergeFrom(Proto<v1::Entry>(more));
    entry.set_entry(std::ssize(table_.entries) + 1);
    entry.mutable_time()->set_seconds(absl::ToUnixSeconds(Night(table_.entries.size())));
    table_.entries.push_back(entry);
    table_.columns[0].cells.push_back(figures);
  }

  // Nights whose values alternate by 0.1% around `value`.
  void AddNights(int count, float value, const std::string& more = "") {
    for (int i = 0; i < count; ++i) {
      const float wobble = table_.entries.size() % 2 == 0 ? 1.0005F : 0.9995F;
      AddNight({.value = value * wobble, .error = 0.0005, .launches = 10}, more);
    }
  }

  static absl::Time Night(std::size_t number) {
    return absl::FromUnixSeconds(1'000'000'000) + absl::Hours(24 * number);
  }

  std::vector<v1::Suspect> Suspects(const std::vector<FiledSuspect>& known = {}) const {
    return Detector(table_, known).Suspects();
  }

  v1::Suspect OnlySuspect(const std::vector<FiledSuspect>& known = {}) const {
    const std::vector<v1::Suspect> suspects = Suspects(known);
    if (suspects.size() != 1) throw std::runtime_error(Count(suspects.size(), "suspect"));
    return suspects[0];
  }

  std::optional<absl::Time> RecoveryOf(const v1::Suspect& suspect) const {
    const std::optional<Ending> ending = EndingOf(suspect);
    if (!ending || ending->gone) return std::nullopt;
    return ending->time;
  }

  std::optional<Ending> EndingOf(const v1::Suspect& suspect) const {
    return Detector(table_, {}).EndingOf(suspect, Night(suspect.bad_entry() - 1));
  }

  static FiledSuspect Filed(const v1::Suspect& suspect) {
    return {.suspect = suspect,
            .since = Night(suspect.bad_entry() - 1),
            .blame = Blame::kCode,
            .lasts = true};
  }

  ResultTable table_;
};

TEST_F(Detection, ASteadySeriesAndAPastSpikeGiveNothing) {
  AddNights(10, 100);
  AddNights(1, 150);
  AddNights(10, 100);
  EXPECT_THAT(Suspects(), IsEmpty());
}

TEST_F(Detection, AStepIsPlacedBetweenItsNightsWithTheTimeLost) {
  AddNights(10, 100);
  AddNights(4, 110);
  const v1::Suspect suspect = OnlySuspect();
  EXPECT_EQ(suspect.measure(), "time");
  EXPECT_EQ(suspect.good_entry(), 10);
  EXPECT_EQ(suspect.bad_entry(), 11);
  EXPECT_NEAR(suspect.ratio(), 1.1, 0.002);
  EXPECT_NEAR(suspect.seconds_lost(), 10 * 10, 2);
  EXPECT_FALSE(suspect.lone());
  EXPECT_TRUE(Detector(table_, {}).IsCurrent(suspect));
}

TEST_F(Detection, OneBadNightIsLone) {
  AddNights(10, 100);
  AddNights(1, 110, "toolkit: '12.6'");
  EXPECT_TRUE(OnlySuspect().lone());
}

TEST_F(Detection, WhereHigherIsBetterOnlyAFallIsSuspected) {
  table_.columns[0].series.set_higher_is_better(true);
  AddNights(10, 100);
  AddNights(10, 120);
  EXPECT_THAT(Suspects(), IsEmpty());
  AddNights(4, 100);
  EXPECT_NEAR(OnlySuspect().ratio(), 1.2, 0.002);
}

TEST_F(Detection, ASmallStepCountsOnlyWhereAToolChanged) {
  AddNights(10, 100, "host_compiler: 'gcc 11'");
  AddNights(4, 101.5, "host_compiler: 'gcc 11' source: 'new'");
  EXPECT_THAT(Suspects(), IsEmpty());
  for (std::size_t night = 10; night < 14; ++night)
    table_.entries[night].set_host_compiler("gcc 12");
  EXPECT_EQ(OnlySuspect().bad_entry(), 11);
}

TEST_F(Detection, ANewWorkloadStartsAfresh) {
  AddNights(10, 100, "workload: 'small'");
  AddNights(10, 300, "workload: 'large'");
  EXPECT_THAT(Suspects(), IsEmpty());
}

TEST_F(Detection, AFiledStepIsNotFoundAgainButALaterOneIs) {
  AddNights(10, 100);
  AddNights(10, 110);
  const FiledSuspect known = Filed(OnlySuspect());
  EXPECT_THAT(Suspects({known}), IsEmpty());
  AddNights(4, 130);
  EXPECT_EQ(OnlySuspect({known}).bad_entry(), 21);
}

TEST_F(Detection, ATimeRecoversAfterTwoGoodNightsInARow) {
  AddNights(10, 100);
  AddNights(4, 110);
  const v1::Suspect suspect = OnlySuspect();
  AddNights(1, 100);
  AddNights(1, 110);
  AddNights(1, 100);
  EXPECT_EQ(RecoveryOf(suspect), std::nullopt);
  AddNights(1, 100);
  EXPECT_EQ(RecoveryOf(suspect), Night(16));
  EXPECT_FALSE(Detector(table_, {}).IsCurrent(suspect));
}

TEST_F(Detection, AKernelThatIsNoLongerTimedAlikeIsGoneUntilItComesBack) {
  AddNights(10, 100);
  AddNights(4, 110);
  const v1::Suspect suspect = OnlySuspect();
  AddNight({});
  EXPECT_EQ(EndingOf(suspect), std::nullopt);
  AddNight({.registers = 32});
  EXPECT_EQ(EndingOf(suspect), (Ending{Night(14), /*gone=*/true}));
  AddNights(1, 110);
  EXPECT_EQ(EndingOf(suspect), std::nullopt);
  AddNights(2, 100, "workload: 'smaller'");
  EXPECT_EQ(EndingOf(suspect), (Ending{Night(17), /*gone=*/true}));
}

TEST_F(Detection, OneSlowGpuAmongOthersIsSuspected) {
  AddNights(10, 100);
  AddNights(1, 120, "gpu_uuid: 'b'");
  AddNights(1, 100);
  AddNights(1, 120, "gpu_uuid: 'b'");
  const std::vector<v1::Suspect> suspects = Suspects();
  ASSERT_THAT(suspects, Not(IsEmpty()));
  EXPECT_FALSE(suspects.back().lone());
  EXPECT_EQ(suspects.back().bad_entry(), 13);
}

TEST_F(Detection, SpillsCountAtOnceAndRecoverAtOnce) {
  AddNight({.registers = 32, .spill_store_bytes = 0});
  AddNight({.registers = 32, .spill_store_bytes = 4});
  const v1::Suspect suspect = OnlySuspect();
  EXPECT_EQ(suspect.measure(), "spills");
  EXPECT_EQ(suspect.after(), 4);
  AddNight({.registers = 32, .spill_store_bytes = 0});
  EXPECT_EQ(RecoveryOf(suspect), Night(2));
}

TEST_F(Detection, AStackThatCreepsUpIsComparedWithItsBest) {
  for (const float bytes : {200.0F, 208.0F, 216.0F}) AddNight({.stack_bytes = bytes});
  EXPECT_THAT(Suspects(), IsEmpty());
  AddNight({.stack_bytes = 224});
  const v1::Suspect suspect = OnlySuspect();
  EXPECT_TRUE(suspect.drift());
  EXPECT_EQ(suspect.good_entry(), 1);
  EXPECT_EQ(suspect.before(), 200);
}

TEST_F(Detection, OccupancyCountsOnlyWhereThereIsNoTime) {
  AddNight({.value = 100, .registers = 32, .occupancy = 1});
  AddNight({.value = 100, .registers = 64, .occupancy = 0.5});
  EXPECT_THAT(Suspects(), IsEmpty());
  for (StoredFigures& figures : table_.columns[0].cells) figures.value = NAN;
  EXPECT_EQ(OnlySuspect().measure(), "occupancy");
}

TEST_F(Detection, ABenchmarkThatBreaksIsSuspectedUntilItWorksAgain) {
  table_.columns[0].series.set_method("total");
  AddNights(3, 100);
  AddNight({}, "broken: 'it crashed'");
  EXPECT_TRUE(OnlySuspect().lone());
  AddNight({}, "broken: 'it crashed'");
  const v1::Suspect suspect = OnlySuspect();
  EXPECT_EQ(suspect.measure(), "broken");
  EXPECT_EQ(suspect.bad_entry(), 4);
  EXPECT_THAT(Suspects({Filed(suspect)}), IsEmpty());
  AddNights(1, 100);
  EXPECT_EQ(RecoveryOf(suspect), Night(5));
}

}  // namespace
}  // namespace warpwatch
