// A night also compares a source that has pinned settings with the same source without them, to
// tell when a pin no longer helps.
#pragma once

#include "server/store/jobs.h"

namespace warpwatch {

// Takes one of a night's jobs, with its results. The check uses its lane with the newest toolkit.
// No value if no benchmark that ran there has pins.
std::optional<v1::JobRequest> PinCheckOf(const StoredJob& job);

// Takes such a check, with its results. Returns a sentence for each stale pin.
Strings StalePinsIn(const StoredJob& check);

}  // namespace warpwatch
