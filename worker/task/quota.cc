#include "worker/task/quota.h"

#include <absl/time/clock.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include <map>

#include "lib/text/text.h"

namespace warpwatch {
namespace {

// Returns `root` and all its descendants.
std::vector<pid_t> ProcessTree(pid_t root) {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const pid_t pid = std::atoi(entry->path().filename().c_str());
    const std::string stat = pid > 0 ? ReadFile(entry->path() / "stat").value_or("") : "";
    // The format is "pid (name) S ppid ...", where S is one letter and the name may contain ')'.
    const std::size_t parent_offset = stat.rfind(')') + std::string_view(") S ").size();
    if (parent_offset < stat.size()) children.emplace(std::atoi(&stat[parent_offset]), pid);
  }
  std::vector<pid_t> found = {root};
  for (std::size_t i = 0; i < found.size(); ++i) {
    while (const auto child = children.extract(found[i])) found.push_back(child.mapped());
  }
  return found;
}

std::int64_t MemoryBytesOf(pid_t pid) {
  static const LazyRE2 kMemoryField = {R"(\n(?:RssAnon|RssShmem|VmSwap):\s*(\d+) kB)", RE2::Latin1};
  const std::string status = ReadFile(fmt::format("/proc/{}/status", pid)).value_or("");
  re2::StringPiece rest(status);
  std::int64_t total = 0;
  std::int64_t kibibytes = 0;
  while (RE2::FindAndConsume(&rest, *kMemoryField, &kibibytes)) total += kibibytes << 10;
  return total;
}

std::string DescribeExceededLimit(const std::string& limit, const char* option) {
  return fmt::format("exceeded the worker's limit of {} (set by {})", limit, option);
}

}  // namespace

std::int64_t DiskBytesOf(const fs::path& folder) {
  std::int64_t total = 0;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    struct stat status{};
    if (lstat(entry->path().c_str(), &status) != 0) continue;
    // An empty file counts as one block, so that the quota also limits the number of files.
    total += std::max<std::int64_t>(status.st_blocks, 1) * S_BLKSIZE;
  }
  return total;
}

std::function<std::string(pid_t)> WatchQuota(const Quota& quota, const fs::path& folder) {
  return [quota, folder,
          next_disk_check = absl::InfinitePast()](pid_t root) mutable -> std::string {
    const std::vector<pid_t> processes = ProcessTree(root);
    if (std::ssize(processes) > quota.processes)
      return DescribeExceededLimit(fmt::format("{} processes", quota.processes), "--max-processes");
    std::int64_t memory = 0;
    for (const pid_t pid : processes) memory += MemoryBytesOf(pid);
    if (memory > quota.memory_bytes)
      return DescribeExceededLimit(fmt::format("{} MiB of memory", quota.memory_bytes >> 20),
                                   "--max-memory");
    const absl::Time start = absl::Now();
    if (start < next_disk_check) return "";
    const std::int64_t disk = DiskBytesOf(folder);
    // Scanning a large folder is slow, so scans are spaced to take a small part of the time.
    constexpr int kIntervalPerScanTime = 20;
    next_disk_check = start + kIntervalPerScanTime * (absl::Now() - start);
    if (disk <= quota.disk_bytes) return "";
    return DescribeExceededLimit(fmt::format("{} MiB of disk", quota.disk_bytes >> 20),
                                 "--max-disk");
  };
}

}  // namespace warpwatch
