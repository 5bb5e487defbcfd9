#include "lib/blobs/tree_limits.h"

#include "lib/suite/limits.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(TreeLimits, OneByteTooManyIsRefusedAndLinksCountOnce) {
  const ScratchFolder folder = FolderWith({{"big", ""}, {"small", "1"}});
  // The file is sparse, and so takes no space.
  fs::resize_file(folder.path() / "big", kMaxSnapshotBytes - 1);
  Must(MakeLink("big", folder.path() / "link"));
  const FileMap files = Must(FilesBelow(folder.path()));
  EXPECT_EQ(ErrorOf(CheckTreeLimits(files, TreeKind::kSnapshot)), "");
  Must(WriteFile(folder.path() / "small", "12"));
  EXPECT_THAT(
      ErrorOf(CheckTreeLimits(files, TreeKind::kSnapshot)),
      HasSubstr("limit of 2 GiB, with 2049 MiB. Its largest files: big (2048 MiB), small (2 B)."));
  EXPECT_EQ(ErrorOf(CheckTreeLimits(files, TreeKind::kData)), "");
}

TEST(TreeLimits, TooManyFilesAreRefusedWithTheirFolder) {
  FileMap files = {{"a.cu", {}}};
  for (int i = 0; i < kMaxTreeFiles; ++i) files["deps/" + std::to_string(i)] = fs::path();
  EXPECT_THAT(ErrorOf(CheckTreeLimits(files, TreeKind::kSnapshot)),
              HasSubstr("200001 files, which is past the limit of 200000; 200000 are in deps/"));
}

}  // namespace
}  // namespace warpwatch
