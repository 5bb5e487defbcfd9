#include "lib/blobs/tree_writer.h"

#include "lib/blobs/batch.h"
#include "lib/blobs/digest.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

// Keeps blobs in memory. Like a server of release 0.1.0, it can only store them one at a time.
class OldBlobStore : public BlobStore {
 public:
  absl::StatusOr<Strings> FindMissing(const Strings& digests) override {
    Strings missing = digests;
    std::erase_if(missing, [&](const std::string& digest) { return blobs.contains(digest); });
    return missing;
  }
  absl::Status Put(const std::string& digest, const ByteSource& source) override {
    RETURN_IF_ERROR(refusal);
    ASSIGN_OR_RETURN(blobs[digest], CollectBytes(source));
    return absl::OkStatus();
  }
  absl::Status PutBatch(const v1::UploadBlobsRequest&) override {
    return absl::UnimplementedError("");
  }
  absl::Status Join(const Strings&) override { return absl::UnimplementedError(""); }

  std::map<std::string, std::string> blobs;
  absl::Status refusal;
};

TEST(TreeWriter, FallsBackToSingleBlobsAndAWholeListing) {
  const ScratchFolder folder = FolderWith();
  for (int i = 0; i < 300; ++i)
    Must(WriteFile(folder.path() / std::to_string(i), std::to_string(i)));
  FileMap files = Must(FilesBelow(folder.path()));
  OldBlobStore store;
  // The second tree has no new file, so the writer learns only from the listing what the store
  // lacks.
  for (int trees = 0; trees < 2; ++trees) {
    const v1::Tree tree = Must(DescribeTree(files));
    const std::string digest = Must(WriteTree(store, tree, files));
    EXPECT_EQ(store.blobs.at(digest), tree.SerializeAsString());
    files.erase("7");
  }
  EXPECT_EQ(store.blobs.at(Digest("299")), "299");
}

TEST(TreeWriter, BlamesAFileOnlyIfItHasChanged) {
  for (const std::int64_t size : {std::int64_t{1}, kMaxSmallBlobBytes + 1}) {
    const ScratchFolder folder = FolderWith({{"mesh", std::string(size, 'a')}});
    const FileMap files = Must(FilesBelow(folder.path()));
    const v1::Tree tree = Must(DescribeTree(files));
    OldBlobStore store;
    store.refusal = BadInput("a file is past the limit");
    EXPECT_EQ(ErrorOf(WriteTree(store, tree, files)), "a file is past the limit");
    store.refusal = absl::OkStatus();
    Must(WriteFile(folder.path() / "mesh", std::string(size, 'b')));
    EXPECT_THAT(ErrorOf(WriteTree(store, tree, files)),
                HasSubstr("mesh changed while it was being sent"));
  }
}

}  // namespace
}  // namespace warpwatch
