#include "server/store/blobs.h"

#include <random>

#include "lib/blobs/digest.h"
#include "tests/support/test_database.h"
#include "warpwatch/v1/blob_service.pb.h"

namespace warpwatch {
namespace {

class Blobs : public DatabaseTest {
 protected:
  absl::Status Put(const std::string& digest, const std::string& bytes) {
    return PutBlob(database_, digest, [&](const ByteSink& sink) { return sink(bytes); });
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

}  // namespace
}  // namespace warpwatch
