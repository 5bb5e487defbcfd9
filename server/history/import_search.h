// Searches imported results for changes, at a cost that does not grow with their number. It uses no
// database.
//
// A track's entries are cut into stages. The search of a stage sees a window that ends with it, and
// revises what earlier stages found in the newer part of that window. The outcome therefore depends
// only on the entries, and not on the order of the imports. A new entry needs only its own stage
// and the later ones to be searched again.
#pragma once

#include "server/history/detect.h"

namespace warpwatch {

// The stage of the entry at this position.
std::int64_t StageOf(std::size_t position);

// Returns the results of these consecutive entries.
using WindowLoader = std::function<ResultTable(std::vector<v1::Entry>)>;

struct ImportFindings {
  // One that is new has no regression yet.
  std::vector<FiledSuspect> suspects;
  // Those that the newest entry still shows.
  std::vector<v1::Suspect> still_shown;
  std::vector<NewLevel> new_levels;
};

// Whether a search from this stage on keeps the suspect. The others are found again if they hold.
bool IsSettled(const FiledSuspect& filed, const std::vector<v1::Entry>& entries,
               std::int64_t stage);

// `entries` are all of one history, in order. `suspects` are what earlier searches found.
ImportFindings SearchImports(const std::vector<v1::Entry>& entries, const WindowLoader& load,
                             std::int64_t first_stage, std::vector<FiledSuspect> suspects);

}  // namespace warpwatch
