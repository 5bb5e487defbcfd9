// Folders as content-addressed trees: snapshots and artifacts.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lib/files/files.h"
#include "lib/text/text.h"
#include "warpwatch/v1/blob_service.pb.h"

namespace warpwatch {

// A tree before it is stored. It maps each path in the tree to the local file with its contents.
using FileMap = std::map<std::string, fs::path>;

// Whether the path stays inside a tree: relative, with no empty, "." or ".." part.
bool IsTreePath(std::string_view path);

// Whether the path is one of `roots`, or is inside one of them.
template <class Paths>
bool IsWithin(const std::string& path, const Paths& roots) {
  return std::ranges::any_of(
      roots, [&](const std::string& root) { return path == root || path.starts_with(root + "/"); });
}

bool HasFolder(const FileMap& files, const std::string& name);

// Every file below `folder`, following links and skipping .git folders.
absl::StatusOr<FileMap> FilesBelow(const fs::path& folder);

// The files at or below the given `paths`. The paths and the keys are relative to `folder`.
absl::StatusOr<FileMap> FilesAt(const fs::path& folder, const std::vector<std::string>& paths);

absl::StatusOr<v1::Tree> DescribeTree(const FileMap& files);

// Refuses a tree that could write outside the folder it is unpacked in.
absl::StatusOr<v1::Tree> ParseTree(const std::string& bytes);

// Like ParseTree, but visits each file as its entry arrives, and so needs little memory.
absl::Status ScanTree(const ByteSource& listing,
                      const std::function<absl::Status(const v1::TreeFile&)>& visit);

// Serializes the tree in parts, each of which is itself a Tree. Their concatenation is the whole
// tree. The paths decide where a part ends, so editing, adding or removing a file leaves the parts
// that are not near it unchanged. A small tree has one part.
Strings SplitTree(const v1::Tree& tree);

}  // namespace warpwatch
