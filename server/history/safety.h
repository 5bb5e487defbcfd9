// Sums up stored comparisons as the answer to "is it safe to move to the candidate?".
#pragma once

#include <absl/time/time.h>

#include "lib/report/table.h"
#include "server/history/pairing.h"

namespace warpwatch {

// Older results say little about today's source and machines.
inline constexpr absl::Duration kMaxRecentAge = absl::Hours(24 * 14);

struct Safety {
  // Green only if everything was timed, compared like with like, recently, and was no worse.
  Colour colour = Colour::kPlain;
  // "2 worse", "undecided", "nothing worse".
  std::string words;
  // What limits the answer and is not in the comparisons' headline.
  Strings caveats;
};

// `compared` is what ComparePairs made of `pairing`. The sides are meant to differ in their lanes
// if `between_lanes`, and otherwise only in their toolkits.
Safety AssessSafety(const Pairing& pairing, const v1::CompareHistoryResponse& compared,
                    bool between_lanes, absl::Time now);

}  // namespace warpwatch
