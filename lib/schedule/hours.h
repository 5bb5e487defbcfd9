#pragma once

#include <absl/time/time.h>

#include <bitset>

#include "lib/status/status.h"
#include "lib/text/text.h"

namespace warpwatch {

// The times of day at which something is allowed.
class Hours {
 public:
  // Takes ranges such as "22:00-06:00" or "22-6". An empty list allows every time of day.
  static absl::StatusOr<Hours> Parse(const Strings& ranges);

  bool Include(absl::CivilMinute minute) const {
    return !excluded_[minute.hour() * 60 + minute.minute()];
  }

 private:
  static constexpr int kMinutesPerDay = 24 * 60;

  std::bitset<kMinutesPerDay> excluded_;
};

}  // namespace warpwatch
