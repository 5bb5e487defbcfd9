// The worker's local cache of the farm's blobs.
#pragma once

#include <stop_token>
#include <string>

#include "lib/blobs/tree.h"
#include "lib/rpc/connection.h"

namespace warpwatch {

// Threads and processes can share a cache, because a file appears only when complete and verified.
class BlobCache {
 public:
  BlobCache(const Connection& farm, fs::path folder) : farm_(farm), folder_(std::move(folder)) {}

  // Downloads the blob if necessary, and returns the path of the cached file, which is read-only.
  absl::StatusOr<fs::path> Fetch(const std::string& digest, const std::stop_token& stop) const;
  absl::StatusOr<v1::Tree> FetchTree(const std::string& digest, const std::stop_token& stop) const;

  // Downloads the tree's files whose paths start with `prefix`, unless they are in the cache.
  absl::Status FetchFiles(const v1::Tree& tree, std::string_view prefix,
                          const std::stop_token& stop) const;

  // Copies the tree's files whose paths start with `prefix` into `folder`, without the prefix.
  absl::Status Unpack(const v1::Tree& tree, std::string_view prefix, const fs::path& folder,
                      const std::stop_token& stop) const;

  // Like Unpack, but makes symbolic links, for large files that are only read. The links point to
  // hard links (or copies) of the cached files, which this puts in the folder `inputs`. The task
  // can read that folder, and so needs no access to the cache. The files keep their paths there, so
  // that a program finds its neighbours. Each tree therefore needs a folder of its own.
  absl::Status Link(const v1::Tree& tree, std::string_view prefix, const fs::path& folder,
                    const fs::path& inputs, const std::stop_token& stop) const;

  // Puts one such hard link at `input`.
  absl::Status Share(const v1::TreeFile& file, const fs::path& input,
                     const std::stop_token& stop) const;

 private:
  absl::Status DownloadMissing(const Strings& digests, const std::stop_token& stop) const;

  const Connection& farm_;
  fs::path folder_;
};

}  // namespace warpwatch
