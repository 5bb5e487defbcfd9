// File system operations that report a failure as a status that names the path.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/status/status.h"

namespace warpwatch {

namespace fs = std::filesystem;

// Receives the next chunk of a byte stream.
using ByteSink = std::function<absl::Status(std::string_view)>;
// Writes a whole byte stream to the sink that it is given.
using ByteSource = std::function<absl::Status(const ByteSink&)>;

// `bytes` must outlive the source.
inline ByteSource SourceOf(std::string_view bytes) {
  return [bytes](const ByteSink& sink) { return sink(bytes); };
}

// Collects a stream in memory. The caller must know that it is small enough.
absl::StatusOr<std::string> CollectBytes(const ByteSource& source);

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.Release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  int Release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

// A new private temporary folder, which is removed with its contents on destruction.
class ScratchFolder {
 public:
  static absl::StatusOr<ScratchFolder> In(const fs::path& parent);
  ScratchFolder(ScratchFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  ~ScratchFolder();

  const fs::path& path() const { return path_; }

 private:
  explicit ScratchFolder(fs::path path) : path_(std::move(path)) {}
  fs::path path_;
};

// Returns the error "cannot <action> <path>: <errno's text>".
absl::Status FileError(std::string_view action, const fs::path& path);

absl::Status ReadChunks(const fs::path& path, const ByteSink& sink);
absl::StatusOr<std::string> ReadFile(const fs::path& path);

// Both functions write atomically: the file appears only when complete. They create missing
// folders.
absl::Status WriteChunks(const fs::path& path, const ByteSource& produce, mode_t mode = 0644);
absl::Status WriteFile(const fs::path& path, std::string_view bytes);

absl::Status MakeFolder(const fs::path& path);

// Creates a symbolic link, and any missing folders. Replaces whatever is at `link`.
absl::Status MakeLink(const fs::path& target, const fs::path& link);

// Follows links, keeps permissions, and creates missing folders.
absl::Status CopyFile(const fs::path& from, const fs::path& to);

// These functions follow links, and treat a path that cannot be accessed as absent.
bool IsFile(const fs::path& path);
bool IsFolder(const fs::path& path);
bool IsProgram(const fs::path& path);
fs::path RealPath(const fs::path& path);
// Returns 0 if the file is absent.
std::int64_t SizeOfFile(const fs::path& path);
// The folder's entries, sorted.
std::vector<fs::path> ListFolder(const fs::path& folder);

void RemoveAll(const fs::path& path);

// Takes an exclusive lock, which is held while the descriptor is open. Without `wait`, returns
// UNAVAILABLE if another process holds the lock.
absl::StatusOr<Descriptor> LockFile(const fs::path& path, bool wait);

}  // namespace warpwatch
