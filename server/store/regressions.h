// Stores regressions, the kernels that each one affects, and their triage events.
#pragma once

#include <optional>
#include <set>

#include "lib/history/blame.h"
#include "server/store/database.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {

// A suspect that belongs to a regression, with the details that detection needs.
struct FiledSuspect {
  v1::Suspect suspect;
  std::int64_t regression = 0;
  std::int64_t track = 0;
  // The time of the kernel's first bad result.
  absl::Time since;
  // When the kernel recovered, or the infinite future if it has not.
  absl::Time until;
  Blame blame = Blame::kUnconfirmed;
  // The GPU that gave the first bad result.
  std::string gpu_uuid;
  // True if the kernel has not recovered and the regression is not marked as fixed.
  bool lasts = false;
};

// These return the most severe first. LastingSuspects omits imported regressions, and the kernels
// for which `lasts` is false.
std::vector<FiledSuspect> SuspectsOfTrack(Transaction& transaction, std::int64_t track);
std::vector<FiledSuspect> SuspectsOfSeries(Transaction& transaction, std::int64_t series);
std::vector<FiledSuspect> LastingSuspects(Transaction& transaction, const std::string& suite);

struct KnownCause {
  std::int64_t regression = 0;
  // Sorted phrases. Regressions that have the same phrases have the same cause.
  Strings cause;
  absl::Time first_seen;
};

// Returns the causes of all the suite's imported regressions if `imported` is true, and otherwise
// those of its unfixed regressions from sweeps.
std::vector<KnownCause> KnownCauses(Transaction& transaction, const std::string& suite,
                                    bool imported);

// Inserts the regression without its kernels, and returns its number.
std::int64_t InsertRegression(Transaction& transaction, const v1::Regression& regression,
                              const Strings& cause);
void InsertSuspect(Transaction& transaction, std::int64_t regression, const v1::Suspect& suspect);
void MarkRecovered(Transaction& transaction, const v1::Suspect& suspect, absl::Time time);
void DropSuspects(Transaction& transaction, const std::set<std::int64_t>& tracks);

// If the regression `destination` has no kernels, moves the kernels and cause of `regression` to it
// and returns true.
bool MoveIntoEmpty(Transaction& transaction, std::int64_t regression, std::int64_t destination);

// Recomputes each regression's totals from its kernels. Closes a regression if all of its kernels
// have recovered, and reopens it if that no longer holds. A regression with no kernels is deleted,
// unless a person has triaged it. Returns the regressions that were closed.
std::vector<std::int64_t> RecomputeRegressions(Transaction& transaction,
                                               const std::set<std::int64_t>& regressions);

// An empty user means the farm itself. NOT_FOUND if there is no such regression.
absl::Status AddEvent(Transaction& transaction, const v1::TriageRegressionRequest& event);

// Requests an investigation of the regression. The next server that polls starts it.
void RequestInvestigation(Transaction& transaction, std::int64_t regression, double budget_seconds);

// A regression whose investigation has yet to start, or has ended and has yet to be summarized.
struct Unexplained {
  std::int64_t regression = 0;
  std::int64_t job = 0;
  // 0 if the investigation has yet to start, in which case it gets `budget_seconds`.
  std::int64_t investigation = 0;
  double budget_seconds = 0;
  // True if any kernel is slower or broken, which compiling alone cannot explain.
  bool needs_runs = false;
};

absl::StatusOr<std::vector<Unexplained>> UnexplainedRegressions(Database& database);
// Clears the request for an investigation, and records the investigation (0 for none) and any
// explanation.
void SetInvestigation(Transaction& transaction, std::int64_t regression, std::int64_t investigation,
                      const std::optional<std::string>& explanation);

// If `web_url` is empty, the regressions get no links.
v1::ListRegressionsResponse ListRegressions(Transaction& transaction,
                                            const v1::ListRegressionsRequest& request,
                                            const std::string& web_url);
absl::StatusOr<v1::Regression> LoadRegression(Transaction& transaction, std::int64_t regression,
                                              const std::string& web_url);

// Counts the open and acknowledged regressions. An empty `suite` means all suites.
std::int64_t CountUnfixed(Transaction& transaction, const std::string& suite);

// Records a person's triage, which must have a state or a note. Returns the updated regression.
absl::StatusOr<v1::Regression> Triage(Database& database, v1::TriageRegressionRequest event,
                                      const std::string& web_url);

}  // namespace warpwatch
