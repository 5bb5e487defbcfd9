#include "lib/bundle/packing.h"

#include <random>

#include "lib/process/process.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(Packing, AnArchiveHasItsTextsAndBlobsEvenIfTheServerGivesNoSizes) {
  const ArchiveFiles files = {{"REPORT.md", {.bytes = "report"}},
                              {"source/empty", {}},
                              {"source/mesh", {.digest = "mesh"}},
                              {"source/tool", {.digest = "tool", .executable = true}}};
  for (const bool gives_sizes : {true, false}) {
    // In this test, a blob's bytes are its digest.
    const auto read = [&](const Strings& digests, const BlobVisitor& visit) {
      for (const std::string& digest : digests) {
        OpenBlob blob{.digest = digest, .read = SourceOf(digest)};
        if (gives_sizes) blob.size_bytes = std::ssize(digest);
        RETURN_IF_ERROR(visit(blob));
      }
      return absl::OkStatus();
    };
    const ScratchFolder folder = FolderWith();
    Must(WriteChunks(folder.path() / "b.tar.gz", [&](const ByteSink& sink) {
      return PackArchive(files, "b.tar.gz", read, sink);
    }));
    EXPECT_EQ(Must(OutputOf(
                  {{"sh", "-c", "tar xf b.tar.gz && cat b/REPORT.md b/source/*"}, folder.path()})),
              "reportmeshtool");
    EXPECT_TRUE(IsProgram(folder.path() / "b/source/tool"));
    EXPECT_FALSE(IsProgram(folder.path() / "b/source/mesh"));
  }
}

TEST(Packing, AHugeBlobIsWrittenAsItIsReadAndAFailureStopsBoth) {
  for (const char* name : {"b.tar.gz", "b.tar.xz", "b.zip"}) {
    std::mt19937 random(1);
    std::string piece(64 << 10, '\0');
    int pieces_read = 0;
    const auto endless = [&](const ByteSink& sink) {
      for (; pieces_read < 1000; ++pieces_read) {
        for (char& byte : piece) byte = static_cast<char>(random());
        RETURN_IF_ERROR(sink(piece));
      }
      return Failure("nothing was written");
    };
    const auto read = [&](const Strings& digests, const BlobVisitor& visit) {
      return visit({digests.at(0), std::int64_t{100} << 30, endless});
    };
    const auto full_disk = [](std::string_view) { return Failure("the disk is full"); };
    EXPECT_EQ(ErrorOf(PackArchive({{"data", {.digest = "huge"}}}, name, read, full_disk)),
              "the disk is full");
    EXPECT_LT(pieces_read, 50) << name;
  }
}

}  // namespace
}  // namespace warpwatch
