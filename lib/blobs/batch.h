// Blobs are moved in batches, because a call or a transaction for each small file is slow.
#pragma once

#include <optional>
#include <vector>

#include "lib/files/files.h"
#include "lib/text/text.h"

namespace warpwatch {

// blob_service.proto promises these three limits, so they may never be lowered. Servers that are
// already installed enforce them, so they cannot be raised either.
inline constexpr int kMaxBatchBlobs = 2000;
inline constexpr std::int64_t kMaxBatchBytes = 2 << 20;
// A larger blob is uploaded alone, as a stream.
inline constexpr std::int64_t kMaxSmallBlobBytes = 1 << 20;

// Splits the digests into batches of at most kMaxBatchBlobs, and keeps their order.
inline std::vector<Strings> InBatches(const Strings& digests) {
  std::vector<Strings> batches;
  for (const std::string& digest : digests) {
    if (batches.empty() || std::ssize(batches.back()) == kMaxBatchBlobs) batches.emplace_back();
    batches.back().push_back(digest);
  }
  return batches;
}

// A blob that is ready to be read. It is valid only during the call to a BlobVisitor.
struct OpenBlob {
  std::string digest;
  // A server of release 0.1.0 does not give the size. In that case only, `read` may be called
  // twice.
  std::optional<std::int64_t> size_bytes;
  ByteSource read;
};

// Unless it fails, a visitor must call the blob's `read`.
using BlobVisitor = std::function<absl::Status(const OpenBlob&)>;

// Visits the blobs with these digests, in order.
using BlobReader = std::function<absl::Status(const Strings& digests, const BlobVisitor&)>;

}  // namespace warpwatch
