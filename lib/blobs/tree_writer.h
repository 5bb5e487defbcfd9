// Stores a folder's files as blobs, either through a server or directly in its database.
#pragma once

#include "lib/blobs/tree.h"
#include "lib/text/text.h"

namespace warpwatch {

// The methods behave as the calls in blob_service.proto do. PutBatch and Join may be UNIMPLEMENTED.
class BlobStore {
 public:
  virtual ~BlobStore() = default;

  virtual absl::StatusOr<Strings> FindMissing(const Strings& digests) = 0;
  virtual absl::Status Put(const std::string& digest, const ByteSource& source) = 0;
  virtual absl::Status PutBatch(const v1::UploadBlobsRequest& batch) = 0;
  virtual absl::Status Join(const Strings& parts) = 0;
};

// Stores the tree and those of its files that the store lacks, and returns the tree's digest.
// `tree` is the result of DescribeTree for `files`.
absl::StatusOr<std::string> WriteTree(BlobStore& store, const v1::Tree& tree, const FileMap& files);

}  // namespace warpwatch
