#include "lib/files/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace warpwatch {

absl::StatusOr<MappedFile> MappedFile::Open(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) return FileError("read", path);
  const auto size = static_cast<std::size_t>(status.st_size);
  // mmap refuses a length of 0.
  if (size == 0) return MappedFile();
  const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), /*offset=*/0);
  if (start == MAP_FAILED) return FileError("read", path);
  return MappedFile(std::string_view(static_cast<const char*>(start), size));
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

}  // namespace warpwatch
