#include "client/diff/package.h"

#include <archive.h>
#include <archive_entry.h>
#include <array>
#include <fstream>
#include <memory>
#include <set>

#include "lib/blobs/tree.h"
#include "lib/codegen/fatbin.h"

namespace warpwatch {
namespace {

// Enough of a file to tell whether it is a binary.
constexpr std::size_t kHeaderBytes = 4096;
constexpr std::size_t kMaxMemberBytes = std::size_t{4} << 30;

class ArchiveReader {
 public:
  explicit ArchiveReader(std::string_view bytes) {
    archive_read_support_filter_all(reader_.get());
    archive_read_support_format_tar(reader_.get());
    archive_read_support_format_zip(reader_.get());
    result_ = archive_read_open_memory(reader_.get(), bytes.data(), bytes.size());
  }

  // Null at the end, and after an error.
  archive_entry* Next() {
    archive_entry* entry = nullptr;
    if (result_ == ARCHIVE_OK) result_ = archive_read_next_header(reader_.get(), &entry);
    // A name that the locale cannot show is only a warning.
    if (result_ == ARCHIVE_WARN) result_ = ARCHIVE_OK;
    return result_ == ARCHIVE_OK ? entry : nullptr;
  }

  // Appends the current entry's next bytes, until `bytes` has at least `size` or the entry ends.
  void Read(std::size_t size, std::string& bytes) {
    std::array<char, 16 * kHeaderBytes> block{};
    while (bytes.size() < size && result_ == ARCHIVE_OK) {
      const la_ssize_t count = archive_read_data(reader_.get(), block.data(), block.size());
      if (count < 0) result_ = ARCHIVE_FATAL;
      if (count <= 0) return;
      bytes.append(block.data(), count);
    }
  }

  absl::Status status() const {
    if (result_ == ARCHIVE_OK || result_ == ARCHIVE_EOF) return absl::OkStatus();
    const char* cause = archive_error_string(reader_.get());
    return BadInput("the archive is damaged or cut short: {}", cause != nullptr ? cause : "");
  }

 private:
  std::unique_ptr<archive, int (*)(archive*)> reader_{archive_read_new(), archive_read_free};
  int result_ = ARCHIVE_OK;
};

// A conda package keeps its files in an archive of their own.
bool IsCondaPayload(const std::string& name) {
  return name.starts_with("pkg-") && name.ends_with(".tar.zst");
}

absl::Status VisitMembers(std::string_view bytes, const BinaryVisitor& visit) {
  ArchiveReader reader(bytes);
  while (archive_entry* entry = reader.Next()) {
    if (archive_entry_filetype(entry) != AE_IFREG) continue;
    const char* path = archive_entry_pathname(entry);
    const std::string name = path != nullptr ? path : "a file";
    std::string member;
    reader.Read(kHeaderBytes, member);
    if (!IsBinaryFile(member) && !IsCondaPayload(name)) continue;
    reader.Read(kMaxMemberBytes, member);
    RETURN_IF_ERROR(reader.status());
    if (member.size() >= kMaxMemberBytes) return BadInput("{} in it is over 4 GiB", name);
    RETURN_IF_ERROR(visit(name, std::move(member)));
  }
  return reader.status();
}

}  // namespace

bool IsPackage(std::string_view bytes) {
  return !IsBinaryFile(bytes) && ArchiveReader(bytes).Next() != nullptr;
}

absl::Status VisitBinariesInPackage(std::string_view bytes, const BinaryVisitor& visit) {
  return VisitMembers(bytes, [&](const std::string& name, std::string member) {
    return IsCondaPayload(name) ? VisitMembers(member, visit) : visit(name, std::move(member));
  });
}

absl::Status VisitBinariesInFolder(const fs::path& folder, const BinaryVisitor& visit) {
  ASSIGN_OR_RETURN(const FileMap files, FilesBelow(folder));
  std::set<fs::path> seen;
  for (const auto& [name, file] : files) {
    if (!seen.insert(RealPath(file)).second) continue;
    std::string header(kHeaderBytes, '\0');
    std::ifstream(file, std::ios::binary).read(header.data(), kHeaderBytes);
    if (!IsBinaryFile(header)) continue;
    ASSIGN_OR_RETURN(std::string bytes, ReadFile(file));
    RETURN_IF_ERROR(visit(name, std::move(bytes)));
  }
  return absl::OkStatus();
}

}  // namespace warpwatch
