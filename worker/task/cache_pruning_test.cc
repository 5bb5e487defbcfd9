#include "worker/task/cache_pruning.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(CachePruning, RemovesTheStaleAndThenTheOldestButNothingThatMayBeInUse) {
  const ScratchFolder cache = FolderWith();
  const std::map<std::string, int> ages_in_hours = {{"blobs/stale", 400},
                                                    {"prepared/old", 30},
                                                    {"environments/running", 20},
                                                    {"blobs/recent", 2},
                                                    {"blobs/new", 0}};
  for (const auto& [name, hours] : ages_in_hours) {
    const fs::path entry = cache.path() / name;
    Must(WriteFile(name.starts_with("blobs") ? entry : entry / "file", std::string(1 << 20, 'x')));
    fs::last_write_time(entry, fs::file_time_type::clock::now() - std::chrono::hours(hours));
  }
  const auto left_after = [&](std::int64_t max_bytes) {
    PruneCache(cache.path(), max_bytes);
    Strings left;
    for (const auto& [name, hours] : ages_in_hours) {
      if (fs::exists(cache.path() / name)) left.push_back(fs::path(name).filename());
    }
    return left;
  };
  EXPECT_THAT(left_after(100 << 20), ElementsAre("new", "recent", "running", "old"));
  EXPECT_THAT(left_after(7 << 19), ElementsAre("new", "recent", "running"));
  EXPECT_THAT(left_after(0), ElementsAre("new", "running"));
}

}  // namespace
}  // namespace warpwatch
