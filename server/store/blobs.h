// Content-addressed blobs, stored as compressed chunks. No transaction stays open during a
// transfer.
#pragma once

#include <functional>
#include <string>

#include "lib/files/files.h"
#include "server/store/database.h"

namespace warpwatch {

// Returns the digests that are not stored. The blobs that are stored are marked as recently used.
absl::StatusOr<Strings> MissingBlobs(Database& database, const Strings& digests);

// Stores the bytes that `produce` writes to its sink. INVALID_ARGUMENT if they do not match
// `digest`.
absl::Status PutBlob(Database& database, const std::string& digest,
                     const std::function<absl::Status(const ByteSink&)>& produce);

absl::Status GetBlob(Database& database, const std::string& digest, const ByteSink& sink);

// Checks that a tree and all of its files are stored, and records the tree's references to the
// files, which protect them from deletion.
absl::Status AdoptTree(Database& database, const std::string& digest);

// Returns the total size of an adopted tree's distinct files.
absl::StatusOr<std::int64_t> TreeBytes(Database& database, const std::string& digest);

// Returns whether the blob is one of `trees`, or a file in one of them.
absl::StatusOr<bool> IsInTrees(Database& database, const std::string& digest, const Strings& trees);

}  // namespace warpwatch
