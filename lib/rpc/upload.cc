#include "lib/rpc/upload.h"

#include "lib/blobs/tree_writer.h"

namespace warpwatch {
namespace {

class RemoteBlobStore : public BlobStore {
 public:
  RemoteBlobStore(const Connection& farm, const std::stop_token& stop) : farm_(farm), stop_(stop) {}

  absl::StatusOr<Strings> FindMissing(const Strings& digests) override {
    v1::FindMissingBlobsRequest request;
    request.mutable_digests()->Add(digests.begin(), digests.end());
    ASSIGN_OR_RETURN(const auto missing, farm_.Call(request, stop_));
    return Strings(missing.digests().begin(), missing.digests().end());
  }

  absl::Status Put(const std::string& digest, const ByteSource& source) override {
    return farm_.UploadBlob(digest, source, stop_);
  }

  absl::Status PutBatch(const v1::UploadBlobsRequest& batch) override {
    return farm_.Call(batch, stop_, kTransferTimeLimit).status();
  }

  absl::Status Join(const Strings& parts) override {
    v1::JoinBlobsRequest request;
    request.mutable_parts()->Add(parts.begin(), parts.end());
    return farm_.Call(request, stop_).status();
  }

 private:
  const Connection& farm_;
  const std::stop_token& stop_;
};

}  // namespace

absl::StatusOr<std::string> UploadTree(const Connection& farm, const v1::Tree& tree,
                                       const FileMap& files, const std::stop_token& stop) {
  RemoteBlobStore store(farm, stop);
  return WriteTree(store, tree, files);
}

}  // namespace warpwatch
