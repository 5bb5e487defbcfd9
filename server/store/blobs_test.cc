#include "server/store/blobs.h"

#include <random>

#include "lib/blobs/digest.h"
#include "server/store/retention.h"
#include "tests/support/test_database.h"
#include "warpwatch/v1/blob_service.pb.h"

namespace warpwatch {
namespace {

class Blobs : public DatabaseTest {
 protected:
  absl::Status Put(const std::string& digest, const std::string& bytes) {
    return PutBlob(database_, digest, SourceOf(bytes));
  }

  static v1::UploadBlobsRequest BatchOf(const Strings& contents) {
    v1::UploadBlobsRequest batch;
    for (const std::string& bytes : contents) {
      v1::SmallBlob& blob = *batch.add_blobs();
      blob.set_digest(Digest(bytes));
      blob.set_data(bytes);
    }
    return batch;
  }

  // Stores and adopts the folder's tree, and returns its digest.
  std::string Adopt(const ScratchFolder& folder) {
    const FileMap files = Must(FilesBelow(folder.path()));
    std::string digest = Must(PutTree(database_, Must(DescribeTree(files)), files));
    Must(AdoptTree(database_, digest));
    return digest;
  }

  // The size of the rows of all the tables that hold blobs.
  std::int64_t StoredBytes() {
    return Must(database_.With<std::int64_t>([](Transaction& transaction) {
      std::int64_t bytes = 0;
      for (const char* table : {"blobs", "blob_chunks", "blob_parts", "tree_files"}) {
        const std::string sql =
            fmt::format("SELECT sum(pg_column_size({0}.*)) AS bytes FROM {0}", table);
        bytes += transaction.QueryRow(sql).Integer("bytes");
      }
      return bytes;
    }));
  }
};

TEST_F(Blobs, ABlobOfSeveralChunksComesBackWholeAfterARestart) {
  std::mt19937 random(1);
  std::string bytes(3'000'001, 0);
  for (char& byte : bytes) byte = static_cast<char>(random() % 7);
  Must(Put(Digest(bytes), bytes));
  // Uploading the same blob again is harmless.
  Must(Put(Digest(bytes), bytes));
  RestartPostgres();
  Hasher read;
  Must(GetBlob(database_, Digest(bytes), [&](std::string_view piece) {
    read.Add(piece);
    return absl::OkStatus();
  }));
  EXPECT_EQ(read.Finish(), Digest(bytes));
}

TEST_F(Blobs, BytesWithAnotherDigestAreNotKept) {
  EXPECT_TRUE(absl::IsInvalidArgument(Put(Digest("a"), "b")));
  EXPECT_THAT(Must(MissingBlobs(database_, {Digest("a")})), ElementsAre(Digest("a")));
}

TEST_F(Blobs, ATreeIsAdoptedOnlyWithAllItsFiles) {
  const std::string tree =
      Proto<v1::Tree>("files { path: 'a' digest: '" + Digest("") + "' }").SerializeAsString();
  Must(Put(Digest(tree), tree));
  EXPECT_TRUE(absl::IsFailedPrecondition(AdoptTree(database_, Digest(tree))));
  Must(Put(Digest(""), ""));
  EXPECT_EQ(ErrorOf(AdoptTree(database_, Digest(tree))), "");
}

TEST_F(Blobs, BlobsOfEveryKindComeBackInTheOrderRequested) {
  const std::string large(kMaxSmallBlobBytes + 1, 'x');
  Must(Put(Digest(large), large));
  // A streamed blob can be small and still have several chunks.
  Must(PutBlob(database_, Digest("cd"), [](const ByteSink& sink) {
    RETURN_IF_ERROR(sink("c"));
    return sink("d");
  }));
  Must(PutBlobs(database_, BatchOf({"a", "", "b", "a", "cd"})));
  EXPECT_EQ(Must(JoinBlobs(database_, {Digest("b"), Digest(large), Digest("b")})),
            Digest("b" + large + "b"));

  const Strings wanted = {"b", "", large, "a", "b" + large + "b", "cd", "a"};
  Strings digests, read;
  for (const std::string& bytes : wanted) digests.push_back(Digest(bytes));
  Must(GetBlobs(database_, digests, [&](const OpenBlob& blob) {
    read.push_back(Must(CollectBytes(blob.read)));
    EXPECT_EQ(blob.size_bytes, std::ssize(read.back()));
    return absl::OkStatus();
  }));
  EXPECT_TRUE(read == wanted);
}

TEST_F(Blobs, ABadBatchOrJoinStoresNothing) {
  v1::UploadBlobsRequest batch = BatchOf({"a", "b"});
  batch.mutable_blobs(1)->set_data("c");
  EXPECT_THAT(ErrorOf(PutBlobs(database_, batch)), HasSubstr("do not have the digest"));
  EXPECT_THAT(
      ErrorOf(PutBlobs(database_, BatchOf({"a", std::string(kMaxSmallBlobBytes + 1, 'x')}))),
      HasSubstr("limit of 1 MiB"));
  EXPECT_THAT(ErrorOf(PutBlobs(database_, BatchOf(Strings(kMaxBatchBlobs + 1, "a")))),
              HasSubstr("limit of 2000 blobs"));
  EXPECT_TRUE(absl::IsNotFound(JoinBlobs(database_, {Digest("a"), Digest("a")}).status()));
  EXPECT_EQ(StoredBytes(), 0);

  Must(PutBlobs(database_, BatchOf({"a"})));
  Must(JoinBlobs(database_, {Digest("a"), Digest("a")}));
  EXPECT_THAT(ErrorOf(JoinBlobs(database_, {Digest("aa"), Digest("a")})),
              HasSubstr("a joined blob cannot"));
}

TEST_F(Blobs, AnEditAmongManyFilesStoresLittleAndBothTreesExpire) {
  constexpr int kFiles = 2500;
  const ScratchFolder folder = FolderWith();
  for (int i = 0; i < kFiles; ++i)
    Must(WriteFile(folder.path() / std::to_string(i), fmt::format("{:04}", i)));
  const std::string first = Adopt(folder);
  const std::int64_t bytes_before = StoredBytes();
  Must(WriteFile(folder.path() / "7", "edited"));
  const std::string second = Adopt(folder);
  EXPECT_LT(StoredBytes() - bytes_before, 40'000);
  EXPECT_EQ(Must(TreeBytes(database_, second)), 4 * kFiles + 2);
  EXPECT_TRUE(Must(AreInTrees(database_, {second, Digest("edited"), Digest("2499")}, {second})));
  EXPECT_FALSE(Must(AreInTrees(database_, {Digest("2499"), Digest("edited")}, {first})));

  // Only the second tree is asked about, which must keep its parts and its files too.
  Advance(absl::Hours(25));
  Must(MissingBlobs(database_, {second}));
  Must(DropUnusedBlobs(database_, absl::Hours(24)));
  EXPECT_THAT(Must(MissingBlobs(database_, {first, Digest("0007"), Digest("0008")})),
              testing::UnorderedElementsAre(first, Digest("0007")));
  const auto listing = [&](const ByteSink& sink) { return GetBlob(database_, second, sink); };
  EXPECT_EQ(Digest(Must(CollectBytes(listing))), second);
  Advance(absl::Hours(25));
  Must(DropUnusedBlobs(database_, absl::Hours(24)));
  EXPECT_EQ(StoredBytes(), 0);
}

}  // namespace
}  // namespace warpwatch
