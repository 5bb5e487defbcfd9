// Uploads a folder's files to the farm as content-addressed blobs.
#pragma once

#include <stop_token>
#include <string>

#include "lib/blobs/tree.h"
#include "lib/rpc/connection.h"

namespace warpwatch {

// Sends the tree and those of its files that the farm lacks, and returns the tree's digest.
absl::StatusOr<std::string> UploadTree(const Connection& farm, const v1::Tree& tree,
                                       const FileMap& files, const std::stop_token& stop = {});

}  // namespace warpwatch
