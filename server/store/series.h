// Reads the history of results; results.h defines the terms. Entries are always returned in order
// of time, and then of job and toolkit.
#pragma once

#include <map>
#include <set>

#include "lib/history/result_table.h"
#include "server/store/database.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {

// Returns the track and those that differ from it only in their arch's suffix, as sm_90a does from
// sm_90, in order of their numbers.
std::vector<std::int64_t> TracksOfSameArch(Transaction& transaction, std::int64_t track);

// Returns the tracks that form one history with this one. Those are the tracks of the same arch,
// unless two of them have results of the same time and so run side by side.
std::vector<std::int64_t> TracksOfOneHistory(Transaction& transaction, std::int64_t track);

// Loads the newest `limit` entries of the track's history, with all of its series.
ResultTable LoadResults(Transaction& transaction, std::int64_t track, std::int64_t limit);

// Loads these entries, which must belong to one history. An empty `series` means all of its series.
// Series that continue one another are joined, so the table may have other columns than those
// asked for.
ResultTable LoadResults(Transaction& transaction, std::vector<v1::Entry> entries,
                        const std::vector<std::int64_t>& series = {});

// These return entries with their `track` field set.
std::vector<v1::Entry> EntriesOfJobs(Transaction& transaction,
                                     const std::vector<std::int64_t>& jobs);
std::vector<v1::Entry> EntriesById(Transaction& transaction,
                                   const std::vector<std::int64_t>& numbers);
std::vector<v1::Entry> EntriesOfTracks(Transaction& transaction,
                                       const std::vector<std::int64_t>& tracks, absl::Time since,
                                       absl::Time until);

// Returns the newest entry up to `until` for each track, toolkit and driver. An empty `suite` means
// all suites.
std::vector<v1::Entry> LatestEntries(Transaction& transaction, const std::string& suite,
                                     absl::Time until = absl::InfiniteFuture());

// Returns the series with a result in the last `count` entries up to this one that have its track
// and toolkit.
std::set<std::int64_t> SeriesOfLastEntries(Transaction& transaction, const v1::Entry& entry,
                                           std::int64_t count);

// Returns the toolkits for which the sweep has entries from before `time`.
Strings ToolkitsBefore(Transaction& transaction, const std::string& sweep, absl::Time time);

// Finds the first `limit` matching series after the request's cursor. Returns a map from each
// series' number to its track's number.
std::map<std::int64_t, std::int64_t> FindSeries(Transaction& transaction,
                                                const v1::GetHistoryRequest& request,
                                                std::int64_t limit);

// For a person's search: the suite may be empty, and `kernel` may be a part of a benchmark's name.
std::vector<std::int64_t> SearchSeries(Transaction& transaction,
                                       const v1::GetHistoryRequest& request, std::int64_t offset,
                                       std::int64_t limit);

// Returns the suites that have any history.
Strings SuiteNames(Transaction& transaction);

// Returns each series with its track, and with one point. That point has only the value, the
// register count and any failure from the track's newest entry.
std::vector<v1::TimeSeries> NewestOfSeries(Transaction& transaction,
                                           const std::vector<std::int64_t>& numbers);

// Returns the series for the same kernel of the same benchmark in every lane and on every GPU.
// Those on the same GPU model come first.
std::vector<std::int64_t> SeriesOfSameKernel(Transaction& transaction, std::int64_t series,
                                             std::int64_t limit);

}  // namespace warpwatch
