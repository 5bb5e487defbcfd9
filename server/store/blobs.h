// Content-addressed blobs, stored as compressed chunks. No transaction stays open during a
// transfer. blobs.cc writes blobs, blobs_reading.cc reads them, and blobs_trees.cc tracks which
// files each tree holds.
#pragma once

#include <string>

#include "lib/blobs/batch.h"
#include "lib/blobs/tree_limits.h"
#include "server/store/database.h"

namespace warpwatch {

// Returns the digests that are not stored. The blobs that are stored are marked as recently used.
absl::StatusOr<Strings> MissingBlobs(Database& database, const Strings& digests);

// These three implement the calls UploadBlob, UploadBlobs and JoinBlobs, whose errors
// blob_service.proto states. JoinBlobs returns the new blob's digest.
absl::Status PutBlob(Database& database, const std::string& digest, const ByteSource& produce);
absl::Status PutBlobs(Database& database, const v1::UploadBlobsRequest& batch);
absl::StatusOr<std::string> JoinBlobs(Database& database, const Strings& parts);

// Stores a tree of the server's own files, as WriteTree does.
absl::StatusOr<std::string> PutTree(Database& database, const v1::Tree& tree, const FileMap& files);

// These return NOT_FOUND if a blob is not stored. GetBlobs visits the blobs in order.
absl::Status GetBlob(Database& database, const std::string& digest, const ByteSink& sink);
absl::Status GetBlobs(Database& database, const Strings& digests, const BlobVisitor& visit);

// Checks that a tree and all of its files are stored, and records the tree's references to the
// files, which protect them from deletion.
absl::Status AdoptTree(Database& database, const std::string& digest);

// Returns the total size of an adopted tree's distinct files.
absl::StatusOr<std::int64_t> TreeBytes(Database& database, const std::string& digest);

// Returns the path and the size of each file of an adopted tree.
absl::StatusOr<std::vector<SizedFile>> SizesOfFiles(Database& database, const std::string& digest);

// Returns whether each of the blobs is one of `trees`, or a file in one of them.
absl::StatusOr<bool> AreInTrees(Database& database, const Strings& digests, const Strings& trees);

// Call this in a transaction that looks up thousands of blobs. PostgreSQL's statistics, and its
// cached plans for foreign keys, may date from when the tables were small enough to scan for each
// row.
inline void ForceIndexLookups(Transaction& transaction) {
  transaction.Script("SET LOCAL enable_seqscan = off; DISCARD PLANS");
}

}  // namespace warpwatch
