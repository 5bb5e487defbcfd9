#include "server/store/sweeps.h"

#include <thread>

#include "server/history/nights.h"
#include "tests/support/test_database.h"

namespace warpwatch {
namespace {

class Sweeps : public DatabaseTest {
 protected:
  Sweeps() {
    const auto sweep =
        Proto<v1::Sweep>("name: 'n' schedule: '30 2 * * *' time_zone: 'Europe/Berlin'");
    const absl::Time first_night = Must(NextTimeOf(sweep, Must(database_.Now())));
    Must(StoreSweep(database_, sweep, {}, first_night, /*replace=*/false));
  }

  // Advances the clock, and has three servers begin the due nights concurrently. Returns the total
  // number of nights so far.
  std::int64_t NightsAfter(absl::Duration time, bool end_nights = true) {
    Advance(time);
    {
      std::vector<std::jthread> servers(3);
      for (std::jthread& server : servers)
        server = std::jthread([&] { Must(BeginDueNights(database_, NextTimeOf)); });
    }
    if (end_nights) Must(database_.Query("UPDATE nights SET state = 'ended'"));
    return Must(database_.With<std::int64_t>([](Transaction& transaction) {
      return transaction.QueryRow("SELECT count(*) AS nights FROM nights").Integer("nights");
    }));
  }
};

TEST_F(Sweeps, EachNightBeginsOnceThroughTheEndOfSummerTime) {
  // The test's clock starts on 2001-09-09. Summer time ended on 2001-10-28, so 02:30 occurred
  // twice.
  ASSERT_EQ(NightsAfter(absl::Hours(47 * 24 + 10)), 1);
  constexpr int kHalfHoursInThreeDays = 3 * 48;
  std::int64_t nights = 0;
  for (int step = 0; step < kHalfHoursInThreeDays; ++step) nights = NightsAfter(absl::Minutes(30));
  EXPECT_EQ(nights, 4);
}

TEST_F(Sweeps, DowntimeIsCaughtUpOnceAndARunningNightIsNotDoubled) {
  EXPECT_EQ(NightsAfter(absl::Hours(10 * 24), /*end_nights=*/false), 1);
  EXPECT_EQ(NightsAfter(absl::Hours(24), /*end_nights=*/false), 1);
  Must(BeginNight(database_, "n"));
  EXPECT_EQ(NightsAfter(absl::ZeroDuration()), 1);
  EXPECT_EQ(NightsAfter(absl::Hours(24)), 2);
  Must(ScheduleSweep(database_, "n", std::nullopt));
  EXPECT_EQ(NightsAfter(absl::Hours(48)), 2);
}

}  // namespace

}  // namespace warpwatch
