#include "lib/blobs/tree.h"

#include "lib/blobs/digest.h"
#include "tests/support/checks.h"
#include "tests/support/property.h"

namespace warpwatch {
namespace {

v1::Tree NumberedTree(int files) {
  v1::Tree tree;
  for (int i = 0; i < files; ++i) {
    v1::TreeFile& file = *tree.add_files();
    file.set_path(fmt::format("src/{:05}.h", i));
    file.set_digest(Digest(file.path()));
  }
  return tree;
}

TEST(Tree, NamesFilesByTheirSha256AndLeavesOutGit) {
  const ScratchFolder folder = FolderWith({{"src/a.cu", "abc"}, {".git/HEAD", "x"}});
  const v1::Tree tree = Must(DescribeTree(Must(FilesBelow(folder.path()))));
  ASSERT_EQ(tree.files_size(), 1);
  EXPECT_EQ(tree.files(0).path(), "src/a.cu");
  EXPECT_EQ(tree.files(0).digest(),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Tree, ALinkBackToAParentFolderDoesNotLoop) {
  const ScratchFolder folder = FolderWith({{"src/a.cu", ""}});
  fs::create_directory_symlink("..", folder.path() / "src/up");
  EXPECT_EQ(Must(FilesBelow(folder.path())).size(), 1U);
}

TEST(Tree, APathThatLeavesTheFolderIsRefused) {
  for (const char* path : {"../a", "/etc/a", "a/../../b", "", "a//b"}) {
    v1::Tree tree;
    tree.add_files()->set_path(path);
    tree.mutable_files(0)->set_digest(Digest(""));
    EXPECT_THAT(ErrorOf(ParseTree(tree.SerializeAsString())), HasSubstr("not a valid entry"))
        << path;
  }
}

TEST(Tree, IsScannedTheSameHoweverItsBytesArrive) {
  const std::string listing = NumberedTree(20).SerializeAsString();
  ExpectAlways([&] {
    const auto step = *rc::gen::inRange<std::size_t>(1, 300);
    const auto in_pieces = [&](const ByteSink& sink) {
      for (std::size_t at = 0; at < listing.size(); at += step)
        RETURN_IF_ERROR(sink(listing.substr(at, step)));
      return absl::OkStatus();
    };
    v1::Tree scanned;
    Must(ScanTree(in_pieces, [&](const v1::TreeFile& file) {
      *scanned.add_files() = file;
      return absl::OkStatus();
    }));
    RC_ASSERT(scanned.SerializeAsString() == listing);
  });
}

TEST(Tree, AScanRefusesWhatIsTruncatedOrNotATree) {
  const std::string listing = NumberedTree(2).SerializeAsString();
  for (const std::string& bytes : {listing.substr(0, listing.size() - 1),
                                   std::string(100'000, '\0'), std::string("some text")}) {
    const auto ignore = [](const v1::TreeFile&) { return absl::OkStatus(); };
    EXPECT_THAT(ErrorOf(ScanTree(SourceOf(bytes), ignore)), HasSubstr("not a tree"));
  }
}

TEST(Tree, RemovingAFileChangesOnlyThePartsNearIt) {
  v1::Tree tree = NumberedTree(5000);
  const Strings before = SplitTree(tree);
  EXPECT_EQ(fmt::to_string(fmt::join(before, "")), tree.SerializeAsString());
  EXPECT_GT(before.size(), 50U);
  tree.mutable_files()->DeleteSubrange(/*start=*/10, /*num=*/1);
  const auto is_new = [&](const std::string& part) {
    return std::ranges::count(before, part) == 0;
  };
  EXPECT_LE(std::ranges::count_if(SplitTree(tree), is_new), 3);
}

}  // namespace
}  // namespace warpwatch
