// A project's folder, as `warpwatch init` looks at it.
#pragma once

#include <re2/re2.h>

#include <set>

#include "lib/blobs/tree.h"
#include "lib/suite/manifest.h"
#include "lib/text/text.h"

namespace warpwatch {

class Project {
 public:
  static absl::StatusOr<Project> Open(const fs::path& folder);

  // It is absolute, and has no links.
  const fs::path& folder() const { return folder_; }
  // The folder's name, after its parent's if it is one such as "src".
  std::string Name() const;
  // The files that git does not ignore, by their paths from the folder.
  const FileMap& files() const { return files_; }
  bool Has(const fs::path& name) const { return files_.contains(name.lexically_normal()); }

  // The folders above that may belong to the project, nearest first: those in its git repository,
  // or three if it has none.
  const std::vector<fs::path>& ancestors() const { return ancestors_; }

  // The folder, and what its files refer to above it. `also` are further absolute paths.
  SuiteExtent Extent(std::set<fs::path> also = {}) const;

  // The nearest folder, in this one or else above it, from which an include of `name` is found.
  // Empty if there is none.
  fs::path FindIncludeFolder(const std::string& name) const;

 private:
  fs::path folder_;
  FileMap files_;
  bool in_repository_ = false;
  std::vector<fs::path> ancestors_;
};

// Empty if the file cannot be read, or is too large to be a source file.
std::string SourceText(const fs::path& file);

// What the pattern's one group captures, for each match.
Strings AllMatches(const std::string& text, const RE2& pattern);

bool IsInside(const fs::path& path, const fs::path& folder);

}  // namespace warpwatch
