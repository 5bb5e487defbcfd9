#include "lib/blobs/tree.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <set>
#include <vector>

#include "lib/blobs/digest.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

// `ancestors` holds the folders being walked, so that a link back to one of them is skipped.
absl::Status Walk(const fs::path& folder, const fs::path& name, std::set<fs::path> ancestors,
                  FileMap& files) {
  if (!ancestors.insert(RealPath(folder)).second) return absl::OkStatus();
  if (access(folder.c_str(), R_OK | X_OK) != 0) return FileError("read", folder);
  for (const fs::path& entry : ListFolder(folder)) {
    if (entry.filename() == ".git") continue;
    if (IsFile(entry)) files[name / entry.filename()] = entry;
    if (IsFolder(entry)) RETURN_IF_ERROR(Walk(entry, name / entry.filename(), ancestors, files));
  }
  return absl::OkStatus();
}

absl::Status NotATree() { return BadInput("the blob is not a tree of files"); }

// Returns the size of the first entry of a serialized Tree, or 0 if the entry is incomplete. An
// entry is a Protobuf tag, a length, and that many bytes.
std::size_t FirstEntryBytes(std::string_view bytes) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  int length = 0;
  if (input.ReadTag() == 0 || !input.ReadVarintSizeAsInt(&length) || !input.Skip(length)) return 0;
  return input.CurrentPosition();
}

// This holds for one path in 64, because 4 of the 256 values of a digest's first byte are below 4.
bool EndsTreePart(const std::string& path) { return Digest(path) < "04"; }

}  // namespace

bool IsTreePath(std::string_view path) {
  const std::string delimited = fmt::format("/{}/", path);
  const auto contains = [&](const char* part) { return delimited.find(part) != std::string::npos; };
  return ValidText(path) == path && !contains("//") && !contains("/./") && !contains("/../");
}

bool HasFolder(const FileMap& files, const std::string& name) {
  const auto next = files.lower_bound(name + "/");
  return next != files.end() && next->first.starts_with(name + "/");
}

absl::StatusOr<FileMap> FilesBelow(const fs::path& folder) {
  FileMap files;
  RETURN_IF_ERROR(Walk(folder, "", {}, files));
  return files;
}

absl::StatusOr<FileMap> FilesAt(const fs::path& folder, const std::vector<std::string>& paths) {
  FileMap files;
  for (const std::string& path : paths) {
    if (IsFile(folder / path)) files[path] = folder / path;
    if (!IsFolder(folder / path)) continue;
    ASSIGN_OR_RETURN(const FileMap inner, FilesBelow(folder / path));
    for (const auto& [name, file] : inner) files[fs::path(path) / name] = file;
  }
  return files;
}

absl::StatusOr<v1::Tree> DescribeTree(const FileMap& files) {
  v1::Tree tree;
  for (const auto& [name, path] : files) {
    if (!IsTreePath(name)) return BadInput("the name of {} is not UTF-8; rename it", path.string());
    v1::TreeFile& file = *tree.add_files();
    file.set_path(name);
    ASSIGN_OR_RETURN(*file.mutable_digest(), DigestOfFile(path));
    file.set_executable(IsProgram(path));
  }
  return tree;
}

absl::StatusOr<v1::Tree> ParseTree(const std::string& bytes) {
  v1::Tree tree;
  if (!tree.ParseFromString(bytes)) return NotATree();
  for (const v1::TreeFile& file : tree.files()) {
    if (!IsTreePath(file.path()) || !IsDigest(file.digest())) {
      return BadInput("\"{}\" is not a valid entry in a tree of files", file.path());
    }
  }
  return tree;
}

absl::Status ScanTree(const ByteSource& listing,
                      const std::function<absl::Status(const v1::TreeFile&)>& visit) {
  // This is far more than the longest path that Linux allows.
  constexpr std::size_t kMaxEntryBytes = 64 << 10;
  std::string unread;
  RETURN_IF_ERROR(listing([&](std::string_view piece) {
    unread += piece;
    std::string_view rest = unread;
    while (const std::size_t size = FirstEntryBytes(rest)) {
      ASSIGN_OR_RETURN(const v1::Tree entry, ParseTree(std::string(rest.substr(0, size))));
      for (const v1::TreeFile& file : entry.files()) RETURN_IF_ERROR(visit(file));
      rest.remove_prefix(size);
    }
    unread.erase(0, unread.size() - rest.size());
    return unread.size() > kMaxEntryBytes ? NotATree() : absl::OkStatus();
  }));
  return unread.empty() ? absl::OkStatus() : NotATree();
}

Strings SplitTree(const v1::Tree& tree) {
  constexpr int kMaxPartFiles = 128;
  if (tree.files_size() <= kMaxPartFiles) return {tree.SerializeAsString()};
  Strings parts;
  v1::Tree part;
  for (const v1::TreeFile& file : tree.files()) {
    *part.add_files() = file;
    if (part.files_size() < kMaxPartFiles && !EndsTreePart(file.path())) continue;
    parts.push_back(part.SerializeAsString());
    part.Clear();
  }
  if (!part.files().empty()) parts.push_back(part.SerializeAsString());
  return parts;
}

}  // namespace warpwatch
