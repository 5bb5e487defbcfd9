// Writes the history of results. A track is one benchmark on one GPU model in one lane. An entry is
// one night or import of a track, a series is one kernel or metric of a track, and a result is one
// series' figures in one entry.
#pragma once

#include <set>

#include "server/store/database.h"
#include "warpwatch/v1/history_service.pb.h"
#include "warpwatch/v1/sweep_service.pb.h"

namespace warpwatch {

// Every transaction that writes a suite's history or regressions must take this lock first. It is
// released when the transaction ends.
void LockSuite(Transaction& transaction, const std::string& suite);

// Stores the reading as a new entry, and creates its track and series if they do not exist.
void InsertReading(Transaction& transaction, const v1::Reading& reading);

// If the clock was once ahead, dates the sweep's earlier nights before this one. They would
// otherwise count as the newest until their dates had passed.
void MoveFutureNightsBefore(Transaction& transaction, const v1::Night& night);

struct ImportedEntry {
  std::int64_t track = 0;
  std::int64_t entry = 0;
  // Who imported a reading that was removed, if that is known.
  std::optional<std::string> submitter;
};

// These add or remove one imported file's reading. Readings with the same track, time, toolkit,
// driver and source share an entry. The returned `entry` is 0 if nothing changed.
ImportedEntry AddImport(Transaction& transaction, const v1::Reading& reading,
                        const std::string& submitter);
ImportedEntry RemoveImport(Transaction& transaction, const v1::Reading& reading);

// Returns the entry's imported readings, sorted by digest.
absl::StatusOr<std::vector<v1::Reading>> ImportsOf(Transaction& transaction, std::int64_t entry);

// Replaces all of the entry's results with those of `reading`.
void ReplaceResults(Transaction& transaction, const ImportedEntry& target,
                    const v1::Reading& reading);

// Deletes the tracks' entries that have no imports left, and any series and tracks that become
// empty. No regression may refer to those entries.
void DropEntriesWithoutImports(Transaction& transaction, const std::set<std::int64_t>& tracks);

}  // namespace warpwatch
