#include "lib/schedule/cron.h"

#include "lib/schedule/dates.h"
#include "lib/schedule/hours.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

// The next few times after `start`, in UTC.
Strings Times(const std::string& text, const std::string& zone, const std::string& start,
              int count) {
  const Schedule schedule = Must(Schedule::Parse(text, zone));
  Strings times;
  absl::Time time = ToTime(Must(ParseDateOrAge(start, DayPart::kStart)));
  for (int i = 0; i < count; ++i) {
    time = schedule.After(time);
    times.push_back(absl::FormatTime("%m-%dT%H:%M", time, absl::UTCTimeZone()));
  }
  return times;
}

TEST(Schedule, AnHourThatTheClocksSkipOrRepeatComesExactlyOnce) {
  EXPECT_THAT(Times("30 2 * * *", "Europe/Berlin", "2026-03-28", 3),
              ElementsAre("03-28T01:30", "03-29T01:00", "03-30T00:30"));
  EXPECT_THAT(Times("30 2 * * *", "Europe/Berlin", "2026-10-24", 3),
              ElementsAre("10-24T00:30", "10-25T00:30", "10-26T01:30"));
}

TEST(Schedule, AnHourlyScheduleStaysHourlyThroughDaylightSavingChanges) {
  EXPECT_THAT(Times("@hourly", "Europe/Berlin", "2026-10-24T23:30", 3),
              ElementsAre("10-25T00:00", "10-25T01:00", "10-25T02:00"));
  EXPECT_THAT(Times("0 * * * *", "Europe/Berlin", "2026-03-28T23:30", 3),
              ElementsAre("03-29T00:00", "03-29T01:00", "03-29T02:00"));
}

TEST(Schedule, TakesCronsNamesRangesStepsAndItsRuleForDays) {
  EXPECT_THAT(Times("*/20 9 * * FRI-sun", "UTC", "2026-01-01", 4),
              ElementsAre("01-02T09:00", "01-02T09:20", "01-02T09:40", "01-03T09:00"));
  EXPECT_THAT(Times("0 0 13 * 5", "UTC", "2026-01-03", 3),
              ElementsAre("01-09T00:00", "01-13T00:00", "01-16T00:00"));
  EXPECT_THAT(Times("0 0 29 feb *", "UTC", "2026-01-01", 1), ElementsAre("02-29T00:00"));
}

TEST(Schedule, AMistakeIsNamed) {
  EXPECT_THAT(ErrorOf(Schedule::Parse("0 24 * * *", "UTC")),
              HasSubstr("\"24\" is not a valid hour"));
  EXPECT_THAT(ErrorOf(Schedule::Parse("0 2 * *", "UTC")), HasSubstr("is not a schedule"));
  EXPECT_THAT(ErrorOf(Schedule::Parse("0 0 31 2 *", "UTC")), HasSubstr("matches no date"));
  EXPECT_THAT(ErrorOf(Schedule::Parse("@daily", "Berlin")), HasSubstr("not a time zone"));
}

TEST(Dates, ADayHasAStartAndAnEndAndAnAgeCountsBack) {
  EXPECT_EQ(FormatDateTime(Must(ParseDateOrAge("2026-03-01", DayPart::kEnd))),
            "2026-03-01T23:59:59Z");
  EXPECT_EQ(FormatDateTime(Must(ParseDateOrAge("2026-03-01T02:00:00+01:00", DayPart::kEnd))),
            "2026-03-01T01:00:00Z");
  EXPECT_EQ(FormatDate(Must(
                ParseDateOrAge("2w", DayPart::kStart, absl::UnixEpoch() + absl::Hours(24 * 20)))),
            "1970-01-07");
  for (const char* text : {"2026-02-30", "01/03/2026", "26-03-01", "30"})
    EXPECT_FALSE(ParseDateOrAge(text, DayPart::kStart).ok()) << text;
}

TEST(Hours, ARangeMayCrossMidnight) {
  const Hours hours = Must(Hours::Parse({"22:30-6", "12-13"}));
  const auto at = [&](int hour, int minute) {
    return hours.Include(absl::CivilMinute(2026, 1, 1, hour, minute));
  };
  EXPECT_THAT((std::array{at(22, 29), at(22, 30), at(5, 59), at(6, 0), at(12, 30)}),
              ElementsAre(false, true, true, false, true));
  EXPECT_FALSE(Hours::Parse({"9-25"}).ok());
}

}  // namespace
}  // namespace warpwatch
