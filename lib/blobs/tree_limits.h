// Refuses a snapshot or a benchmark's data that is too large, and says which files make it so.
#pragma once

#include <vector>

#include "lib/blobs/tree.h"

namespace warpwatch {

enum class TreeKind { kSnapshot, kData };

std::int64_t MaxBytesOf(TreeKind kind);

// Checks the number and the sizes of the files, without reading them.
absl::Status CheckTreeLimits(const FileMap& files, TreeKind kind);

struct SizedFile {
  std::string path;
  std::int64_t bytes = 0;
};

// The error for a tree of `total_bytes`, which is past its limit. It names the largest of `files`.
absl::Status TreeTooLargeError(TreeKind kind, std::int64_t total_bytes,
                               std::vector<SizedFile> files);

}  // namespace warpwatch
