// Stores and reads regressions, and the kernels that each one affects.
#pragma once

#include <optional>
#include <set>

#include "lib/history/blame.h"
#include "server/store/database.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {

// How a series stopped being bad.
struct Ending {
  absl::Time time;
  // True if the series ended, and false if it recovered.
  bool gone = false;

  bool operator==(const Ending&) const = default;
};

// A suspect that belongs to a regression, with the details that detection needs.
struct FiledSuspect {
  v1::Suspect suspect;
  std::int64_t regression = 0;
  std::int64_t track = 0;
  // The time of the kernel's first bad result.
  absl::Time since;
  std::optional<Ending> ending;
  Blame blame = Blame::kUnconfirmed;
  // The GPU that gave the first bad result.
  std::string gpu_uuid;
  // True if it has no ending and the regression is not marked as fixed.
  bool lasts = false;
  // For imported results, the stage of the search that found it.
  std::int64_t stage = -1;
  // The value that the regression reports, if it has partly recovered. `suspect` is as it was
  // found.
  std::optional<double> level;
};

// The value at which a slowdown now stands.
struct NewLevel {
  v1::Suspect suspect;
  double level = 0;
};

// These return those with no ending first, and then the most severe. LastingSuspects omits imported
// regressions, and the kernels for which `lasts` is false.
std::vector<FiledSuspect> SuspectsOfTrack(Transaction& transaction, std::int64_t track);
std::vector<FiledSuspect> SuspectsOfSeries(Transaction& transaction, std::int64_t series);
std::vector<FiledSuspect> LastingSuspects(Transaction& transaction, const std::string& suite);

// The regressions to which these suspects belong.
std::vector<std::int64_t> RegressionsOf(Transaction& transaction,
                                        const std::vector<v1::Suspect>& suspects);

struct KnownCause {
  std::int64_t regression = 0;
  // Sorted phrases. Regressions that have the same phrases have the same cause.
  Strings cause;
  absl::Time first_seen;
  // If a person last marked it as ignored, its worst ratio, or 0 if it has none.
  std::optional<double> ignored_ratio;
};

// Returns the causes of all the suite's imported regressions if `imported` is true, and otherwise
// those of its unfixed regressions from sweeps.
std::vector<KnownCause> KnownCauses(Transaction& transaction, const std::string& suite,
                                    bool imported);

// Inserts the regression without its kernels, and returns its number.
std::int64_t InsertRegression(Transaction& transaction, const v1::Regression& regression,
                              const Strings& cause);
void InsertSuspect(Transaction& transaction, std::int64_t regression, const v1::Suspect& suspect,
                   std::int64_t stage);
void SetEnding(Transaction& transaction, const v1::Suspect& suspect,
               const std::optional<Ending>& ending);
// Returns the suspect's regression.
std::int64_t SetLevel(Transaction& transaction, const NewLevel& news);
void DropSuspect(Transaction& transaction, const v1::Suspect& suspect);

// If the regression `destination` has no kernels, moves the kernels and cause of `regression` to it
// and returns true.
bool MoveIntoEmpty(Transaction& transaction, std::int64_t regression, std::int64_t destination);

void MarkAnnounced(Transaction& transaction, std::int64_t regression, const std::string& headline);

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

}  // namespace warpwatch
