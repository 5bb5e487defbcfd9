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
    Must(StoreSweep(database_, sweep, {}, Must(NextTimeOf(sweep, Must(database_.Now()))), false));
  }

  // Three servers look at once. Returns how many nights there have been.
  std::int64_t NightsAfter(absl::Duration time, bool ending = true) {
    Advance(time);
    {
      std::vector<std::jthread> servers(3);
      for (std::jthread& server : servers)
        server = std::jthread([&] { Must(BeginDueNights(database_, NextTimeOf)); });
    }
    if (ending) Must(database_.Query("UPDATE nights SET state = 'ended'"));
    return Must(database_.With<std::int64_t>([](Transaction& transaction) {
      return transaction.QueryRow("SELECT count(*) AS nights FROM nights").Integer("nights");
    }));
  }
};

TEST_F(Sweeps, EachNightBeginsOnceThroughTheEndOfSummerTime) {
  // The test's clock starts on 2001-09-09, and the clocks went back on 10-28.
  ASSERT_EQ(NightsAfter(absl::Hours(47 * 24 + 10)), 1);
  std::int64_t nights = 0;
  for (int step = 0; step < 3 * 48; ++step) nights = NightsAfter(absl::Minutes(30));
  EXPECT_EQ(nights, 4);
}

TEST_F(Sweeps, DowntimeIsCaughtUpOnceAndARunningNightIsNotDoubled) {
  EXPECT_EQ(NightsAfter(absl::Hours(10 * 24), false), 1);
  EXPECT_EQ(NightsAfter(absl::Hours(24), false), 1);
  Must(BeginNight(database_, "n"));
  EXPECT_EQ(NightsAfter(absl::ZeroDuration()), 1);
  EXPECT_EQ(NightsAfter(absl::Hours(24)), 2);
  Must(ScheduleSweep(database_, "n", std::nullopt));
  EXPECT_EQ(NightsAfter(absl::Hours(48)), 2);
}

}  // namespace

}  // namespace warpwatch
