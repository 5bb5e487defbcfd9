// Limits on what a job may ask for. docs/operations.md lists them, along with a worker's limits.
#pragma once

#include <cstdint>

namespace warpwatch {

inline constexpr std::int64_t kMaxTreeFiles = 200'000;
inline constexpr std::int64_t kMaxSnapshotBytes = std::int64_t{2} << 30;
// Applies to a benchmark's data and to an artifact, and therefore to any single file.
inline constexpr std::int64_t kMaxTreeBytes = std::int64_t{100} << 30;
// Applies to a tree's serialized list of files, not to the files themselves.
inline constexpr std::int64_t kMaxTreeListingBytes = 256 << 20;
inline constexpr std::int64_t kMaxVariants = 256;
inline constexpr std::int64_t kMaxTasks = 20'000;
// Applies to the timeout of a build or a process, and to a time budget.
inline constexpr double kMaxSeconds = 24 * 3600;
inline constexpr std::int64_t kMaxCheckedFileBytes = std::int64_t{4} << 30;
inline constexpr std::int64_t kMaxTraceBytes = 256 << 20;
// Applies to any request to the server, and therefore to a task's result.
inline constexpr int kMaxRequestBytes = 128 << 20;

}  // namespace warpwatch
