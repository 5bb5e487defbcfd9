#include "lib/schedule/moment.h"

#include <re2/re2.h>

#include "lib/schedule/dates.h"
#include "lib/text/text.h"

namespace warpwatch {

absl::StatusOr<v1::Moment> ParseMoment(const std::string& text) {
  v1::Moment moment;
  std::string lane = text;
  std::string when;
  const bool has_both = RE2::FullMatch(text, "(.*)@(.*)", &lane, &when);
  // Without an "@", the text is a time if it looks like one, and otherwise a lane.
  if (!has_both && RE2::FullMatch(text, R"(now|\d+[hdw]|\d{4}-.*)")) {
    lane.clear();
    when = text;
  }
  moment.set_lane(ValidText(lane));
  if (!when.empty() && when != "now") {
    ASSIGN_OR_RETURN(*moment.mutable_until(), ParseDateOrAge(when, DayPart::kEnd));
  }
  return moment;
}

}  // namespace warpwatch
