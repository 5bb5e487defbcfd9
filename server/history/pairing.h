// Chooses which stored entries are compared with each other, like with like. It uses no database.
#pragma once

#include "lib/text/text.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {

// With these before it, Moment.lane names exactly one lane, or exactly one toolkit version.
inline constexpr char kExactLane[] = "lane=";
inline constexpr char kExactToolkit[] = "toolkit=";

// Keeps the entries that pass the request's filters. A sweep's benchmark that has not run for a
// month while the sweep has is left out, with a note. NOT_FOUND if a filter leaves nothing.
absl::Status FilterEntries(const v1::CompareHistoryRequest& request,
                           std::vector<v1::Entry>& entries, Strings& notes);

// The entries of the moment's lane or toolkit.
std::vector<v1::Entry> EntriesOfSide(std::vector<v1::Entry> entries, const v1::Moment& moment);

struct EntryPair {
  v1::Entry base;
  v1::Entry candidate;
};

struct Pairing {
  std::vector<EntryPair> pairs;
  // The entries that are left over on each side.
  std::vector<v1::Entry> only_base;
  std::vector<v1::Entry> only_candidate;
  // Those that both sides chose, so that there is nothing to compare.
  std::vector<v1::Entry> on_both_sides;
};

// A pair has one sweep, benchmark, GPU model and arch. It is alike in all else that the request
// does not vary, unless each side has only one entry to offer.
Pairing PairEntries(const std::vector<v1::Entry>& bases, const std::vector<v1::Entry>& candidates,
                    const v1::CompareHistoryRequest& request);

// "paths of solver on NVIDIA H200 for sm_90, sweep fast".
std::string DescribeBenchmark(const v1::Track& track);

}  // namespace warpwatch
