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
    const auto produce = [&](const ByteSink& sink) {
      return path == paths.end() ? sink(listing) : ReadChunks(path->second, sink);
    };
    const absl::Status sent = farm.UploadBlob(digest, produce, stop);
    if (absl::IsInvalidArgument(sent) && path != paths.end()) {
      return BadInput("{} changed while it was being sent; try again", path->second.string());
    }
    RETURN_IF_ERROR(sent);
  }
  return tree_digest;
}

}  // namespace warpwatch
