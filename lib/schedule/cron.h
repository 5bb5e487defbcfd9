// Schedules in cron's syntax.
#pragma once

#include <absl/time/time.h>

#include <array>
#include <bitset>
#include <string>

#include "lib/status/status.h"

namespace warpwatch {

class Schedule {
 public:
  // `text` is like "30 2 * * mon-fri" or "@daily", and `zone` is like "Europe/Berlin".
  static absl::StatusOr<Schedule> Parse(const std::string& text, const std::string& zone);

  // The first scheduled time after `time`. If a daylight saving change skips a fixed hour, the run
  // is due at the moment of the change. If it repeats the hour, only the first occurrence counts.
  absl::Time After(absl::Time time) const;

 private:
  enum Field { kMinute, kHour, kDay, kMonth, kWeekday };

  bool Includes(absl::CivilDay day) const;

  // By Field: the values that match, and whether the field starts with "*".
  std::array<std::bitset<60>, 5> values_;
  std::array<bool, 5> starred_{};
  absl::TimeZone zone_;
};

}  // namespace warpwatch
