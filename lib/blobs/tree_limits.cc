#include "lib/blobs/tree_limits.h"

#include <fmt/ranges.h>
#include <sys/stat.h>

#include <set>

#include "lib/suite/limits.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

constexpr std::size_t kNamedFiles = 3;

struct TreeRules {
  const char* name;
  std::int64_t max_bytes;
  const char* advice;
};

TreeRules RulesOf(TreeKind kind) {
  if (kind == TreeKind::kData)
    return {"data", kMaxTreeBytes, "List less under the benchmark's `data`"};
  return {"snapshot", kMaxSnapshotBytes,
          "Add what is not needed to .gitignore, and list large inputs under a benchmark's `data` "
          "in the manifest"};
}

// Rounds up, so that a size past a limit never looks equal to it: "2049 MiB", "101 GiB".
std::string RoundedUpSize(std::int64_t bytes) {
  constexpr std::int64_t kMaxNumber = 9999;
  std::int64_t number = bytes;
  for (const char* unit : {"B", "KiB", "MiB"}) {
    if (number <= kMaxNumber) return fmt::format("{} {}", number, unit);
    number = (number + 1023) / 1024;
  }
  return fmt::format("{} GiB", number);
}

absl::Status TooManyFilesError(const FileMap& files, TreeKind kind) {
  std::map<std::string, std::size_t> counts_by_top_folder;
  for (const auto& [name, file] : files) {
    const std::size_t slash = name.find('/');
    ++counts_by_top_folder[slash == std::string::npos ? "." : name.substr(0, slash)];
  }
  const auto fullest = std::ranges::max_element(counts_by_top_folder, {},
                                                [](const auto& folder) { return folder.second; });
  const TreeRules rules = RulesOf(kind);
  return BadInput("the {} has {} files, which is past the limit of {}; {} are in {}/. {}",
                  rules.name, files.size(), kMaxTreeFiles, fullest->second,
                  ValidText(fullest->first), rules.advice);
}

}  // namespace

std::int64_t MaxBytesOf(TreeKind kind) { return RulesOf(kind).max_bytes; }

absl::Status CheckTreeLimits(const FileMap& files, TreeKind kind) {
  if (std::ssize(files) > kMaxTreeFiles) return TooManyFilesError(files, kind);
  std::set<std::pair<dev_t, ino_t>> seen;
  std::vector<SizedFile> sizes;
  std::int64_t total = 0;
  for (const auto& [name, file] : files) {
    struct stat status{};
    // A file that cannot be accessed is reported when it is read.
    if (stat(file.c_str(), &status) != 0) continue;
    // Links to one file are stored once.
    if (!seen.emplace(status.st_dev, status.st_ino).second) continue;
    sizes.push_back({name, status.st_size});
    total += status.st_size;
  }
  if (total <= MaxBytesOf(kind)) return absl::OkStatus();
  return TreeTooLargeError(kind, total, std::move(sizes));
}

absl::Status TreeTooLargeError(TreeKind kind, std::int64_t total_bytes,
                               std::vector<SizedFile> files) {
  std::ranges::stable_sort(files, std::greater(), &SizedFile::bytes);
  files.resize(std::min(files.size(), kNamedFiles));
  Strings largest;
  for (const SizedFile& file : files)
    largest.push_back(fmt::format("{} ({})", ValidText(file.path), RoundedUpSize(file.bytes)));
  const TreeRules rules = RulesOf(kind);
  return BadInput("the {} is past the limit of {} GiB, with {}. Its largest files: {}. {}",
                  rules.name, rules.max_bytes >> 30, RoundedUpSize(total_bytes),
                  fmt::join(largest, ", "), rules.advice);
}

}  // namespace warpwatch
