// Turns the outcome of a night's reruns into regressions, and has those investigated.
#pragma once

#include "server/history/suspicions.h"
#include "server/store/sweeps.h"

namespace warpwatch {

// Closes and reopens regressions as the night's results require, and lists them in the night. The
// caller must have locked the suite.
absl::Status FollowEvidence(Transaction& transaction, const Suspicions& found,
                            const std::string& web_url, v1::Night& night);

// For a night whose reruns have ended. It files what they confirm, and queues the notifications.
absl::Status EndNight(Database& database, const StoredNight& stored, const std::string& web_url);

// Starts the investigations that regressions are waiting for, and copies the summary of each one
// that has ended into its regression.
absl::Status ExplainRegressions(Database& database);

}  // namespace warpwatch
