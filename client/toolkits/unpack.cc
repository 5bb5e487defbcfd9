#include "client/toolkits/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <memory>

namespace warpwatch {
namespace {

// Replaces the top-level folder of an archive entry's path with `root`.
std::string DestinationOf(std::string_view path, const fs::path& root) {
  if (path.starts_with("./")) path.remove_prefix(2);
  const std::size_t slash = path.find('/');
  return fmt::format("{}/{}", root.string(), slash == path.npos ? "" : path.substr(slash + 1));
}

}  // namespace

absl::Status UnpackArchive(const fs::path& archive, const fs::path& root) {
  RETURN_IF_ERROR(MakeFolder(root));
  const fs::path real_root = RealPath(root);
  const std::unique_ptr<struct archive, int (*)(struct archive*)> reader(archive_read_new(),
                                                                         archive_read_free);
  archive_read_support_filter_all(reader.get());
  archive_read_support_format_tar(reader.get());
  constexpr std::size_t kBlockBytes = 1 << 20;
  int result = archive_read_open_filename(reader.get(), archive.c_str(), kBlockBytes);
  while (result == ARCHIVE_OK) {
    archive_entry* entry = nullptr;
    result = archive_read_next_header(reader.get(), &entry);
    if (result != ARCHIVE_OK) break;
    archive_entry_set_pathname(entry,
                               DestinationOf(archive_entry_pathname(entry), real_root).c_str());
    if (const char* target = archive_entry_hardlink(entry)) {
      archive_entry_set_hardlink(entry, DestinationOf(target, real_root).c_str());
    }
    result = archive_read_extract(
        reader.get(), entry, ARCHIVE_EXTRACT_SECURE_NODOTDOT | ARCHIVE_EXTRACT_SECURE_SYMLINKS);
  }
  if (result == ARCHIVE_EOF) return absl::OkStatus();
  const char* cause = archive_error_string(reader.get());
  return Failure("cannot unpack {}: {}", archive.filename().string(),
                 cause != nullptr ? cause : "it is damaged");
}

}  // namespace warpwatch
