#include "lib/files/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <memory>

#include "lib/text/text.h"

namespace warpwatch {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

absl::StatusOr<ScratchFolder> ScratchFolder::In(const fs::path& parent) {
  RETURN_IF_ERROR(MakeFolder(parent));
  std::string path = parent / "tmp.XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return FileError("make a folder in", parent);
  return ScratchFolder(path);
}

ScratchFolder::~ScratchFolder() {
  if (!path_.empty()) RemoveAll(path_);
}

absl::Status FileError(std::string_view action, const fs::path& path) {
  const std::string cause = std::generic_category().message(errno);
  return Failure("cannot {} {}: {}", action, path.string(), cause);
}

absl::StatusOr<std::string> CollectBytes(const ByteSource& source) {
  std::string bytes;
  RETURN_IF_ERROR(source([&](std::string_view piece) {
    bytes += piece;
    return absl::OkStatus();
  }));
  return bytes;
}

absl::Status ReadChunks(const fs::path& path, const ByteSink& sink) {
  constexpr std::size_t kPieceBytes = 1 << 20;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) return FileError("read", path);
  const auto buffer = std::make_unique_for_overwrite<char[]>(kPieceBytes);
  while (true) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(file.get(), buffer.get(), kPieceBytes));
    if (size < 0) return FileError("read", path);
    if (size == 0) return absl::OkStatus();
    RETURN_IF_ERROR(sink({buffer.get(), static_cast<std::size_t>(size)}));
  }
}

absl::StatusOr<std::string> ReadFile(const fs::path& path) {
  constexpr std::int64_t kMaxBytes = std::int64_t{4} << 30;
  if (SizeOfFile(path) > kMaxBytes)
    return BadInput("{} is past the limit of 4 GiB for a file that is read whole", path.string());
  return CollectBytes([&](const ByteSink& sink) { return ReadChunks(path, sink); });
}

absl::Status WriteChunks(const fs::path& path, const ByteSource& produce, mode_t mode) {
  // A new random token for each file would cost more than writing a small file does.
  thread_local const std::string thread_token = RandomToken();
  thread_local std::uint64_t files_written = 0;
  const fs::path folder = path.parent_path();
  RETURN_IF_ERROR(MakeFolder(folder));
  const fs::path partial = folder / fmt::format(".partial-{}-{}", thread_token, ++files_written);
  const Descriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (file.get() < 0) return FileError("write", path);
  absl::Cleanup remove_partial = [&] { unlink(partial.c_str()); };
  RETURN_IF_ERROR(produce([&](std::string_view piece) {
    while (!piece.empty()) {
      const ssize_t size = TEMP_FAILURE_RETRY(write(file.get(), piece.data(), piece.size()));
      if (size < 0) return FileError("write", path);
      piece.remove_prefix(size);
    }
    return absl::OkStatus();
  }));
  if (rename(partial.c_str(), path.c_str()) != 0) return FileError("write", path);
  std::move(remove_partial).Cancel();
  return absl::OkStatus();
}

absl::Status WriteFile(const fs::path& path, std::string_view bytes) {
  return WriteChunks(path, SourceOf(bytes));
}

absl::Status MakeFolder(const fs::path& path) {
  std::error_code error;
  if (!path.empty()) fs::create_directories(path, error);
  return error ? Failure("cannot make {}: {}", path.string(), error.message()) : absl::OkStatus();
}

absl::Status MakeLink(const fs::path& target, const fs::path& link) {
  RETURN_IF_ERROR(MakeFolder(link.parent_path()));
  RemoveAll(link);
  return symlink(target.c_str(), link.c_str()) == 0 ? absl::OkStatus() : FileError("make", link);
}

absl::Status CopyFile(const fs::path& from, const fs::path& to) {
  RETURN_IF_ERROR(MakeFolder(to.parent_path()));
  std::error_code error;
  fs::copy_file(from, to, fs::copy_options::overwrite_existing, error);
  if (!error) return absl::OkStatus();
  return Failure("cannot copy {} to {}: {}", from.string(), to.string(), error.message());
}

bool IsFile(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool IsProgram(const fs::path& path) { return IsFile(path) && access(path.c_str(), X_OK) == 0; }

fs::path RealPath(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : real;
}

std::int64_t SizeOfFile(const fs::path& path) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  return error ? 0 : static_cast<std::int64_t>(size);
}

std::vector<fs::path> ListFolder(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

void RemoveAll(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

absl::StatusOr<Descriptor> LockFile(const fs::path& path, bool wait) {
  RETURN_IF_ERROR(MakeFolder(path.parent_path()));
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (file.get() < 0) return FileError("open", path);
  if (TEMP_FAILURE_RETRY(flock(file.get(), wait ? LOCK_EX : LOCK_EX | LOCK_NB)) == 0) return file;
  if (errno != EWOULDBLOCK) return FileError("lock", path);
  return Error(absl::StatusCode::kUnavailable, "another process holds {}", path.string());
}

}  // namespace warpwatch
