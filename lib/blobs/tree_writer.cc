#include "lib/blobs/tree_writer.h"

#include <map>
#include <utility>

#include "lib/blobs/batch.h"
#include "lib/blobs/digest.h"

namespace warpwatch {
namespace {

// Reads the file, and fails at its end if it no longer has the digest.
absl::Status ReadUnchanged(const fs::path& path, const std::string& digest, const ByteSink& sink) {
  Hasher hasher;
  RETURN_IF_ERROR(ReadChunks(path, [&](std::string_view piece) {
    hasher.Add(piece);
    return sink(piece);
  }));
  if (hasher.Finish() == digest) return absl::OkStatus();
  return BadInput("{} changed while it was being sent; try again", path.string());
}

class TreeWriter {
 public:
  explicit TreeWriter(BlobStore& store) : store_(store) {}

  absl::Status WriteFiles(const v1::Tree& tree, const FileMap& files) {
    std::map<std::string, const fs::path*> paths;
    Strings digests;
    for (const v1::TreeFile& file : tree.files()) {
      const bool is_new = paths.emplace(file.digest(), &files.at(file.path())).second;
      if (is_new) digests.push_back(file.digest());
    }
    return WriteMissing(digests, [&](const std::string& digest) {
      const fs::path& path = *paths.at(digest);
      const auto source = [&](const ByteSink& sink) { return ReadUnchanged(path, digest, sink); };
      if (SizeOfFile(path) > kMaxSmallBlobBytes) return store_.Put(digest, source);
      ASSIGN_OR_RETURN(std::string bytes, CollectBytes(source));
      return AddToBatch(digest, std::move(bytes));
    });
  }

  // Returns the tree's digest.
  absl::StatusOr<std::string> WriteListing(const v1::Tree& tree) {
    const Strings parts = SplitTree(tree);
    Hasher hasher;
    for (const std::string& part : parts) hasher.Add(part);
    std::string digest = hasher.Finish();
    ASSIGN_OR_RETURN(const Strings missing, store_.FindMissing({digest}));
    if (missing.empty()) return digest;
    if (parts.size() > 1 && store_has_batches_) {
      const absl::Status joined = WriteAndJoin(parts);
      if (joined.ok()) return digest;
      if (!absl::IsUnimplemented(joined)) return joined;
    }
    RETURN_IF_ERROR(store_.Put(digest, [&](const ByteSink& sink) {
      for (const std::string& part : parts) RETURN_IF_ERROR(sink(part));
      return absl::OkStatus();
    }));
    return digest;
  }

 private:
  absl::Status WriteAndJoin(const Strings& parts) {
    std::map<std::string, const std::string*> parts_by_digest;
    Strings digests;
    for (const std::string& part : parts) {
      digests.push_back(Digest(part));
      parts_by_digest[digests.back()] = &part;
    }
    RETURN_IF_ERROR(WriteMissing(digests, [&](const std::string& digest) {
      return AddToBatch(digest, *parts_by_digest.at(digest));
    }));
    return store_.Join(digests);
  }

  // Calls `write` for each of the digests that the store lacks, and then stores the last batch.
  absl::Status WriteMissing(const Strings& digests,
                            const std::function<absl::Status(const std::string&)>& write) {
    for (const Strings& batch : InBatches(digests)) {
      ASSIGN_OR_RETURN(const Strings missing, store_.FindMissing(batch));
      for (const std::string& digest : missing) RETURN_IF_ERROR(write(digest));
    }
    return StoreBatch();
  }

  absl::Status AddToBatch(const std::string& digest, std::string bytes) {
    if (batch_.blobs_size() == kMaxBatchBlobs || batch_bytes_ + std::ssize(bytes) > kMaxBatchBytes)
      RETURN_IF_ERROR(StoreBatch());
    batch_bytes_ += std::ssize(bytes);
    v1::SmallBlob& blob = *batch_.add_blobs();
    blob.set_digest(digest);
    blob.set_data(std::move(bytes));
    return absl::OkStatus();
  }

  absl::Status StoreBatch() {
    const v1::UploadBlobsRequest batch = std::exchange(batch_, {});
    batch_bytes_ = 0;
    if (batch.blobs().empty()) return absl::OkStatus();
    if (store_has_batches_) {
      const absl::Status stored = store_.PutBatch(batch);
      if (!absl::IsUnimplemented(stored)) return stored;
      store_has_batches_ = false;
    }
    for (const v1::SmallBlob& blob : batch.blobs())
      RETURN_IF_ERROR(store_.Put(blob.digest(), SourceOf(blob.data())));
    return absl::OkStatus();
  }

  BlobStore& store_;
  // This becomes false if the store turns out to be a server of release 0.1.0.
  bool store_has_batches_ = true;
  v1::UploadBlobsRequest batch_;
  std::int64_t batch_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::string> WriteTree(BlobStore& store, const v1::Tree& tree,
                                      const FileMap& files) {
  TreeWriter writer(store);
  RETURN_IF_ERROR(writer.WriteFiles(tree, files));
  return writer.WriteListing(tree);
}

}  // namespace warpwatch
