// The git operations that loading a suite needs.
#pragma once

#include <string>

#include "lib/files/files.h"
#include "lib/text/text.h"

namespace warpwatch {

// Runs git in `folder`, and returns its standard output.
absl::StatusOr<std::string> Git(const fs::path& folder, Strings arguments);

// Splits the output of a git command that was given -z.
inline Strings SplitAtNuls(std::string_view output) { return Split(output, {"\0", 1}); }

// Resolves a revision, such as "main" or "HEAD~2", to a commit hash.
absl::StatusOr<std::string> CommitOf(const fs::path& folder, const std::string& revision);

// Exports the repository that contains `folder`, as of `commit`, into `scratch`, and returns the
// copy of `folder`. Submodules are exported as of that commit too. The repository is not modified.
absl::StatusOr<fs::path> CheckOut(const fs::path& folder, const std::string& commit,
                                  const fs::path& scratch);

// Replaces "A..B" with A and B, and "A...B" with their merge base and B. As in git, a missing end
// is HEAD.
absl::StatusOr<Strings> ExpandRanges(const fs::path& folder, const Strings& revisions);

// The top folder of the repository that holds `folder`; empty if there is none.
fs::path RepositoryOf(const fs::path& folder);

}  // namespace warpwatch
