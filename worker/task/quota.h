// Limits on the memory, processes and disk space of one task.
#pragma once

#include <functional>

#include "lib/files/files.h"

namespace warpwatch {

struct Quota {
  std::int64_t memory_bytes = 0;
  std::int64_t processes = 0;
  std::int64_t disk_bytes = 0;
};

// Returns a function for Command::watch that enforces the quota. Memory is anonymous, shared and
// swapped memory, without mapped files. Disk space is the size of everything under `folder`.
std::function<std::string(pid_t)> WatchQuota(const Quota& quota, const fs::path& folder);

// The disk space that the folder's contents take.
std::int64_t DiskBytesOf(const fs::path& folder);

}  // namespace warpwatch
