// Gives random access to a large file without copying it into memory.
#pragma once

#include "lib/files/files.h"

namespace warpwatch {

// Nothing may shorten the file while it is mapped, because reading past its end raises SIGBUS.
class MappedFile {
 public:
  static absl::StatusOr<MappedFile> Open(const fs::path& path);

  // An empty file.
  MappedFile() = default;
  MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MappedFile& operator=(MappedFile other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  explicit MappedFile(std::string_view bytes) : bytes_(bytes) {}
  std::string_view bytes_;
};

}  // namespace warpwatch
