// Moves regressions between their states, as the evidence and people's triage require.
#pragma once

#include <set>

#include "server/store/regressions.h"

namespace warpwatch {

inline constexpr std::size_t kMaxNoteCharacters = 10'000;

// Recomputes each regression's totals from its kernels. Closes a regression if none of its kernels
// is still bad, and reopens it if that no longer holds. A regression with no kernels is deleted,
// unless it was announced or triaged. Returns those that were closed or reopened.
absl::StatusOr<std::vector<v1::Regression>> RecomputeRegressions(
    Transaction& transaction, const std::set<std::int64_t>& regressions,
    const std::string& web_url);

// Reopens the regression if a person marked it as fixed before `measured`, when one of its kernels
// was still bad. Returns whether it did.
bool ReopenIfMarkedFixed(Transaction& transaction, std::int64_t regression, absl::Time measured);

// A note by the farm.
void AddNote(Transaction& transaction, std::int64_t regression, const std::string& note);

// Records a person's triage, which must have a state or a note. A note that repeats their last one
// within a minute is stored once.
absl::StatusOr<v1::TriageRegressionResponse> Triage(Database& database,
                                                    v1::TriageRegressionRequest event,
                                                    const std::string& web_url);

}  // namespace warpwatch
