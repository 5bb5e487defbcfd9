// The part of the file system that tasks may read.
#pragma once

#include <set>

#include "lib/files/files.h"
#include "warpwatch/v1/inventory.pb.h"

namespace warpwatch {

// Each entry applies to everything under it. A path is visible if its nearest listed ancestor is
// shared and not hidden.
struct FilesystemView {
  std::set<fs::path> shared;
  std::set<fs::path> hidden;

  bool IsVisible(const fs::path& real_path) const;
};

// Shares the system's programs and libraries, warpwatch's helpers, the toolkits, compilers and
// drivers in the inventory, and `extra_paths`.
FilesystemView MakeFilesystemView(const v1::Inventory& inventory, const fs::path& home,
                                  const std::vector<fs::path>& extra_paths);

// A task has a private /tmp even when "/" is shared. In that case, this shares the folders in the
// real /tmp that `text` mentions.
void ShareMentionedTmpFolders(const std::string& text, FilesystemView& view);

// Makes a task's folder safe for the worker to read: removes pipes, sockets, and links to paths
// that the task could not see. `sandbox_path` is the folder's path in the sandbox. Links to that
// path are kept, because they dangle outside the sandbox.
void RemoveUnsafeEntries(const fs::path& folder, const fs::path& sandbox_path,
                         const FilesystemView& view);

}  // namespace warpwatch
