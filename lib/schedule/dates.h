// Parses and formats dates. Days are in UTC, so that all users of a farm agree on them.
#pragma once

#include <absl/time/time.h>
#include <google/protobuf/timestamp.pb.h>

#include <string>

#include "lib/status/status.h"

namespace warpwatch {

// Both conversions drop fractions of a second.
google::protobuf::Timestamp ToTimestamp(absl::Time time);
inline absl::Time ToTime(const google::protobuf::Timestamp& time) {
  return absl::FromUnixSeconds(time.seconds());
}

// Whether a date without a time stands for the first or the last second of that day.
enum class DayPart { kStart, kEnd };

// Accepts "2026-03-01", "2026-03-01T02:00:00+01:00", or an age before `now`: "12h", "30d" or "8w".
absl::StatusOr<google::protobuf::Timestamp> ParseDateOrAge(const std::string& text, DayPart part,
                                                           absl::Time now = absl::Now());

// "2026-03-01".
std::string FormatDate(const google::protobuf::Timestamp& time);
// "2026-03-01T02:00:00Z".
std::string FormatDateTime(const google::protobuf::Timestamp& time);

}  // namespace warpwatch
