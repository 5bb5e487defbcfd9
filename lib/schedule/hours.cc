#include "lib/schedule/hours.h"

#include <re2/re2.h>

namespace warpwatch {

absl::StatusOr<Hours> Hours::Parse(const Strings& ranges) {
  static const LazyRE2 kRange = {R"( *(\d\d?)(?::([0-5]\d))? *(?:-|–) *(\d\d?)(?::([0-5]\d))? *)"};
  const auto minute_of_day = [](const std::string& hour, const std::string& minute) {
    return static_cast<int>(60 * ParseNumber(hour).value_or(0) + ParseNumber(minute).value_or(0));
  };
  Hours hours;
  if (!ranges.empty()) hours.excluded_.set();
  for (const std::string& range : ranges) {
    std::string from_hour, from_minute, to_hour, to_minute;
    const bool well_formed =
        RE2::FullMatch(range, *kRange, &from_hour, &from_minute, &to_hour, &to_minute);
    const int from = minute_of_day(from_hour, from_minute);
    int to = minute_of_day(to_hour, to_minute);
    if (!well_formed || from == to || std::max(from, to) > kMinutesPerDay)
      return BadInput("\"{}\" is not a range of hours such as 22:00-06:00", range);
    if (to < from) to += kMinutesPerDay;  // The range crosses midnight.
    for (int minute = from; minute < to; ++minute) hours.excluded_.reset(minute % kMinutesPerDay);
  }
  return hours;
}

}  // namespace warpwatch
