#include "lib/rpc/upload.h"

#include <map>
#include "lib/blobs/digest.h"

namespace warpwatch {

absl::StatusOr<std::string> UploadTree(const Connection& farm, const v1::Tree& tree,
                                       const FileMap& files, const std::stop_token& stop) {
  const std::string listing = tree.SerializeAsString();
  std::string tree_digest = Digest(listing);
  std::map<std::string, fs::path> paths;
  v1::FindMissingBlobsRequest request;
  request.add_digests(tree_digest);
  for (const v1::TreeFile& file : tree.files()) {
    if (paths.emplace(file.digest(), files.at(file.path())).second) {
      request.add_digests(file.digest());
    }
  }
  ASSIGN_OR_RETURN(const auto missing, farm.Call(request, stop));
  for (const std::string& digest : missing.digests()) {
    const auto path = paths.find(digest);
    // The only blob that is not a file is the tree's own listing.
    const bool is_file = path != paths.end();
    const auto produce = [&](const ByteSink& sink) {
      return is_file ? ReadChunks(path->second, sink) : sink(listing);
    };
    const absl::Status sent = farm.UploadBlob(digest, produce, stop);
    // The server answers INVALID_ARGUMENT if the bytes do not match the digest.
    if (absl::IsInvalidArgument(sent) && is_file) {
      return BadInput("{} changed while it was being sent; try again", path->second.string());
    }
    RETURN_IF_ERROR(sent);
  }
  return tree_digest;
}

}  // namespace warpwatch
