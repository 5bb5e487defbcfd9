#include "worker/task/blob_cache.h"

#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

#include <set>

#include "worker/task/retry.h"

namespace warpwatch {
namespace {

// Replaces whatever is at `to`. Usually nothing is, and its folder exists, so that is tried first.
absl::Status CopyOver(const fs::path& from, const fs::path& to) {
  std::error_code error;
  if (fs::copy_file(from, to, error)) return absl::OkStatus();
  RemoveAll(to);
  return CopyFile(from, to);
}

}  // namespace

absl::Status BlobCache::DownloadMissing(const Strings& digests, const std::stop_token& stop) const {
  // After an outage, the blobs that had arrived are no longer missing.
  return RetryWhileUnavailable(stop, [&] {
    std::set<std::string_view> seen;
    Strings missing;
    for (const std::string& digest : digests) {
      if (!seen.insert(digest).second) continue;
      // The modification time records the last use, for PruneCache. utime fails if the file is
      // absent.
      if (utime((folder_ / digest).c_str(), nullptr) != 0) missing.push_back(digest);
    }
    const auto store = [&](const OpenBlob& blob) {
      return WriteChunks(folder_ / blob.digest, blob.read, /*mode=*/0444);
    };
    return farm_.DownloadBlobs(missing, store, stop);
  });
}

absl::StatusOr<fs::path> BlobCache::Fetch(const std::string& digest,
                                          const std::stop_token& stop) const {
  RETURN_IF_ERROR(DownloadMissing({digest}, stop));
  return folder_ / digest;
}

absl::StatusOr<v1::Tree> BlobCache::FetchTree(const std::string& digest,
                                              const std::stop_token& stop) const {
  ASSIGN_OR_RETURN(const fs::path path, Fetch(digest, stop));
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  return ParseTree(bytes);
}

absl::Status BlobCache::FetchFiles(const v1::Tree& tree, std::string_view prefix,
                                   const std::stop_token& stop) const {
  Strings digests;
  for (const v1::TreeFile& file : tree.files()) {
    if (file.path().starts_with(prefix)) digests.push_back(file.digest());
  }
  return DownloadMissing(digests, stop);
}

absl::Status BlobCache::Unpack(const v1::Tree& tree, std::string_view prefix,
                               const fs::path& folder, const std::stop_token& stop) const {
  RETURN_IF_ERROR(FetchFiles(tree, prefix, stop));
  // All files get the same modification time, so that make considers none of them out of date.
  const time_t earlier = time(nullptr) - 1;
  const utimbuf times{earlier, earlier};
  for (const v1::TreeFile& file : tree.files()) {
    if (!file.path().starts_with(prefix)) continue;
    const fs::path path = folder / file.path().substr(prefix.size());
    RETURN_IF_ERROR(CopyOver(folder_ / file.digest(), path));
    if (chmod(path.c_str(), file.executable() ? 0755 : 0644) != 0 ||
        utime(path.c_str(), &times) != 0) {
      return FileError("change", path);
    }
  }
  return absl::OkStatus();
}

absl::Status BlobCache::Link(const v1::Tree& tree, std::string_view prefix, const fs::path& folder,
                             const fs::path& inputs, const std::stop_token& stop) const {
  RETURN_IF_ERROR(FetchFiles(tree, prefix, stop));
  for (const v1::TreeFile& file : tree.files()) {
    if (!file.path().starts_with(prefix)) continue;
    const std::string name = file.path().substr(prefix.size());
    RETURN_IF_ERROR(Share(file, inputs / name, stop));
    RETURN_IF_ERROR(MakeLink(inputs / name, folder / name));
  }
  return absl::OkStatus();
}

absl::Status BlobCache::Share(const v1::TreeFile& file, const fs::path& input,
                              const std::stop_token& stop) const {
  ASSIGN_OR_RETURN(const fs::path copy, Fetch(file.digest(), stop));
  RETURN_IF_ERROR(MakeFolder(input.parent_path()));
  if (link(copy.c_str(), input.c_str()) != 0 && errno != EEXIST)
    RETURN_IF_ERROR(CopyFile(copy, input));
  // Through a hard link this changes the cached file too, which stays read-only.
  if (file.executable() && chmod(input.c_str(), 0555) != 0) return FileError("change", input);
  return absl::OkStatus();
}

}  // namespace warpwatch
