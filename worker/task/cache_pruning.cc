#include "worker/task/cache_pruning.h"

#include <algorithm>
#include <chrono>

#include "worker/task/quota.h"

namespace warpwatch {
namespace {

struct CacheFolder {
  const char* name;
  // How long an entry may be needed after its modification time was set.
  std::chrono::hours in_use;
};

// A task copies or links what it needs of the first two. An environment is mounted for a whole run.
constexpr CacheFolder kCacheFolders[] = {{"blobs", std::chrono::hours(1)},
                                         {"prepared", std::chrono::hours(1)},
                                         {"environments", std::chrono::hours(24)}};

struct CacheEntry {
  fs::path path;
  fs::file_time_type last_use;
  std::int64_t bytes;
};

}  // namespace

void PruneCache(const fs::path& cache, std::int64_t max_bytes) {
  const auto now = fs::file_time_type::clock::now();
  std::vector<CacheEntry> removable;
  std::int64_t total = 0;
  for (const CacheFolder& folder : kCacheFolders) {
    for (const fs::path& path : ListFolder(cache / folder.name)) {
      std::error_code gone;
      const CacheEntry entry{path, fs::last_write_time(path, gone),
                             IsFolder(path) ? DiskBytesOf(path) : SizeOfFile(path)};
      // Taking a lock does not change its file's time.
      if (gone || path.extension() == ".lock") continue;
      total += entry.bytes;
      if (entry.last_use < now - folder.in_use) removable.push_back(entry);
    }
  }
  std::ranges::sort(removable, {}, &CacheEntry::last_use);
  for (const CacheEntry& entry : removable) {
    if (total <= max_bytes && entry.last_use > now - std::chrono::weeks(2)) return;
    total -= entry.bytes;
    std::error_code error;
    if (fs::last_write_time(entry.path, error) != entry.last_use) continue;
    // No task may find half of a folder.
    const fs::path doomed = entry.path.string() + ".removed";
    fs::rename(entry.path, doomed, error);
    RemoveAll(doomed);
  }
}

}  // namespace warpwatch
