// Searches a night's results for changes that need a rerun, and for recoveries.
#pragma once

#include "server/store/regressions.h"
#include "warpwatch/v1/sweep_service.pb.h"

namespace warpwatch {

struct NewEnding {
  std::int64_t regression = 0;
  v1::Suspect suspect;
  // No value if a series that was gone has come back.
  std::optional<Ending> ending;
};

struct Suspicions {
  // They have no jobs yet. Retests of known regressions with a new toolkit are included.
  std::vector<v1::Rerun> reruns;
  std::vector<NewEnding> endings;
  std::vector<NewLevel> new_levels;
  // The regressions that are marked as fixed, and that tonight's results still show.
  std::set<std::int64_t> still_shown;
  // Tonight's entries that have nothing to be compared with, unless this is the sweep's first
  // night.
  std::vector<v1::Entry> without_baseline;
};

// For a night whose results are in the history. It changes nothing in the database.
absl::StatusOr<Suspicions> FindSuspicions(Database& database, const v1::Night& night,
                                          const std::string& base);

}  // namespace warpwatch
