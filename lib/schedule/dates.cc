#include "lib/schedule/dates.h"

#include <re2/re2.h>

#include <map>

#include "lib/text/text.h"

namespace warpwatch {

google::protobuf::Timestamp ToTimestamp(absl::Time time) {
  google::protobuf::Timestamp stamp;
  stamp.set_seconds(absl::ToUnixSeconds(time));
  return stamp;
}

absl::StatusOr<google::protobuf::Timestamp> ParseDateOrAge(const std::string& text, DayPart part,
                                                           absl::Time now) {
  const std::string word(Trim(text));
  int count = 0;
  char unit = 0;
  if (RE2::FullMatch(word, R"((\d{1,4})([hdw]))", &count, &unit)) {
    static const std::map<char, int> kHoursPerUnit = {{'h', 1}, {'d', 24}, {'w', 7 * 24}};
    return ToTimestamp(now - absl::Hours(count * kHoursPerUnit.at(unit)));
  }
  absl::Time time;
  // ParseTime would take a year of any length, and so read 01-03-26 as a date in the year 1.
  if (RE2::PartialMatch(word, R"(^[12]\d{3}-)")) {
    if (absl::ParseTime("%Y-%m-%d", word, &time, nullptr)) {
      if (part == DayPart::kEnd) time += absl::Hours(24) - absl::Seconds(1);
      return ToTimestamp(time);
    }
    for (const char* format : {"%Y-%m-%dT%H:%M:%E*S%Ez", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M",
                               "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M"}) {
      if (absl::ParseTime(format, word, &time, nullptr)) return ToTimestamp(time);
    }
  }
  return BadInput("\"{}\" is not a date such as 2026-03-01, or an age such as 30d", text);
}

std::string FormatDate(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%d", ToTime(time), absl::UTCTimeZone());
}

std::string FormatDateTime(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", ToTime(time), absl::UTCTimeZone());
}

}  // namespace warpwatch
