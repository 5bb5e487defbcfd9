// Keeps the worker's cache within its limit.
#pragma once

#include "lib/files/files.h"

namespace warpwatch {

// Removes the blobs, environments and prepared sources that have not been used for two weeks, and
// then the least recently used until the rest fit in `max_bytes`. An entry that a task may still be
// using stays.
void PruneCache(const fs::path& cache, std::int64_t max_bytes);

}  // namespace warpwatch
