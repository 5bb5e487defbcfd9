#include "lib/schedule/cron.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "lib/text/text.h"

namespace warpwatch {
namespace {

// Cron accepts both 0 and 7 for Sunday.
constexpr int kSundayAsSeven = 7;

struct Range {
  const char* noun;
  int min;
  int max;
  // The names that can stand for the values from `min` up.
  std::string_view names;
};

constexpr std::array<Range, 5> kRanges = {{
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day of the month", 1, 31, ""},
    {"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"},
    {"day of the week", 0, kSundayAsSeven, "sun mon tue wed thu fri sat"},
}};

// Returns -1 if the word is neither a number nor a name.
int ValueOf(const std::string& word, const Range& range) {
  const Strings names = Split(range.names, " ");
  const auto name = std::ranges::find(names, word);
  int value = -1;
  if (name != names.end()) return range.min + static_cast<int>(name - names.begin());
  return RE2::FullMatch(word, R"((\d+))", &value) ? value : -1;
}

absl::StatusOr<std::bitset<60>> ParseField(const std::string& field, const Range& range) {
  std::bitset<60> values;
  for (const std::string& item : Split(field, ",")) {
    std::string from, to, every;
    // An item is "*", "FROM" or "FROM-TO", optionally followed by "/STEP".
    const bool well_formed =
        RE2::FullMatch(item, R"((?:\*|(\w+)(?:-(\w+))?)(?:/(\d{1,2}))?)", &from, &to, &every);
    const int first = from.empty() ? range.min : ValueOf(from, range);
    int last = first;
    if (!to.empty()) {
      last = ValueOf(to, range);
    } else if (from.empty() || !every.empty()) {
      last = range.max;  // As in "*" or "5/15".
    }
    const bool ends_on_sunday = range.max == kSundayAsSeven && last == 0 && first > 0;
    if (ends_on_sunday) last = kSundayAsSeven;  // As in "fri-sun".
    const int step = every.empty() ? 1 : std::stoi(every);
    if (!well_formed || first < range.min || last > range.max || first > last || step < 1) {
      return BadInput("\"{}\" is not a valid {} in a schedule; the range is {} to {}", item,
                      range.noun, range.min, range.max);
    }
    for (int value = first; value <= last; value += step) values.set(value);
  }
  return values;
}

}  // namespace

absl::StatusOr<Schedule> Schedule::Parse(const std::string& text, const std::string& zone) {
  static const std::map<std::string, std::string> kNames = {{"@hourly", "0 * * * *"},
                                                            {"@daily", "0 0 * * *"},
                                                            {"@midnight", "0 0 * * *"},
                                                            {"@weekly", "0 0 * * 0"},
                                                            {"@monthly", "0 0 1 * *"}};
  const std::string line = Lower(Trim(text));
  const Strings fields = Split(kNames.contains(line) ? kNames.at(line) : line, " \t");
  if (fields.size() != kRanges.size()) {
    return BadInput(
        "\"{}\" is not a schedule; write minute, hour, day, month and weekday, as in "
        "\"0 2 * * *\", or @hourly, @daily or @weekly",
        text);
  }
  Schedule schedule;
  // The pattern rejects file paths, which LoadTimeZone would open.
  if (!RE2::FullMatch(zone, R"([A-Za-z][\w/+-]*)") || !absl::LoadTimeZone(zone, &schedule.zone_))
    return BadInput("\"{}\" is not a time zone such as Europe/Berlin or UTC", zone);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    ASSIGN_OR_RETURN(schedule.values_[i], ParseField(fields[i], kRanges[i]));
    schedule.starred_[i] = fields[i].starts_with('*');
  }
  if (schedule.values_[kWeekday][kSundayAsSeven]) schedule.values_[kWeekday].set(0);
  if (schedule.After(absl::UnixEpoch()) == absl::InfiniteFuture())
    return BadInput("the schedule \"{}\" matches no date", text);
  return schedule;
}

bool Schedule::Includes(absl::CivilDay day) const {
  if (!values_[kMonth][day.month()]) return false;
  // Abseil counts weekdays from Monday, and cron from Sunday.
  const int weekday = (static_cast<int>(absl::GetWeekday(day)) + 1) % 7;
  const bool date_matches = values_[kDay][day.day()];
  const bool weekday_matches = values_[kWeekday][weekday];
  if (starred_[kDay] || starred_[kWeekday]) return date_matches && weekday_matches;
  // As in cron, either match is enough when both fields are restricted.
  return date_matches || weekday_matches;
}

absl::Time Schedule::After(absl::Time time) const {
  // A schedule for 29 February can have to wait for eight years, as it does around 2100.
  constexpr int kDaysBetweenLeapDays = 8 * 366;
  const absl::CivilDay today = absl::ToCivilDay(time, zone_);
  absl::Time next = absl::InfiniteFuture();
  for (absl::CivilDay day = today;
       day < today + kDaysBetweenLeapDays && next == absl::InfiniteFuture(); ++day) {
    if (!Includes(day)) continue;
    for (absl::CivilMinute minute = day; minute < day + 1; ++minute) {
      if (!values_[kHour][minute.hour()] || !values_[kMinute][minute.minute()]) continue;
      const absl::TimeZone::TimeInfo at = zone_.At(minute);
      const absl::Time first = at.kind == absl::TimeZone::TimeInfo::SKIPPED ? at.trans : at.pre;
      if (first > time) next = std::min(next, first);
      if (starred_[kHour] && at.kind == absl::TimeZone::TimeInfo::REPEATED && at.post > time)
        next = std::min(next, at.post);
    }
  }
  return next;
}

}  // namespace warpwatch
