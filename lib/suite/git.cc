#include "lib/suite/git.h"

#include <re2/re2.h>

#include "lib/process/process.h"

namespace warpwatch {
namespace {

// Writes the files of `commit` to `copy`, with its submodules. `index` is a temporary index file,
// so that the repository's own is not touched.
absl::Status ExportCommit(const fs::path& top, const std::string& commit, const fs::path& copy,
                          const fs::path& index) {
  RemoveAll(index);
  Command command{.arguments = {"git", "read-tree", commit}, .folder = top};
  command.environment["GIT_INDEX_FILE"] = index;
  if (!OutputOf(command).ok())
    return BadInput("{} lacks commit {}; fetch it there", top.string(), commit);
  command.arguments = {"git", "checkout-index", "--all", "--prefix=" + copy.string() + "/"};
  RETURN_IF_ERROR(OutputOf(command));
  ASSIGN_OR_RETURN(const std::string entries, Git(top, {"ls-tree", "-r", "-z", commit}));
  for (const std::string& entry : SplitAtNuls(entries)) {
    std::string submodule_commit, path;
    // Mode 160000 is a submodule. If it is not checked out, it stays empty at every revision.
    if (RE2::FullMatch(entry, R"((?s)160000 commit (\w+)\t(.*))", &submodule_commit, &path) &&
        (IsFile(top / path / ".git") || IsFolder(top / path / ".git"))) {
      RETURN_IF_ERROR(ExportCommit(top / path, submodule_commit, copy / path, index));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> Git(const fs::path& folder, Strings arguments) {
  // Standard error is discarded, so that git's warnings are not mixed into its output.
  arguments.insert(arguments.begin(), {"sh", "-c", R"(exec git "$@" 2>/dev/null)", "git"});
  return OutputOf({.arguments = arguments, .folder = folder});
}

absl::StatusOr<std::string> CommitOf(const fs::path& folder, const std::string& revision) {
  if (!Git(folder, {"rev-parse", "--git-dir"}).ok()) {
    return BadInput("{} is not in a git repository", RealPath(folder).string());
  }
  const auto commit =
      Git(folder, {"rev-parse", "--verify", "--end-of-options", revision + "^{commit}"});
  if (commit.ok()) return std::string(Trim(*commit));
  return BadInput("git knows no revision \"{}\" here; a shallow clone may have to fetch it",
                  revision);
}

absl::StatusOr<Strings> ExpandRanges(const fs::path& folder, const Strings& revisions) {
  Strings expanded;
  for (const std::string& revision : revisions) {
    std::string from, dots, to;
    if (!RE2::FullMatch(revision, R"((.*?)(\.\.\.?)(.*))", &from, &dots, &to)) {
      expanded.push_back(revision);
      continue;
    }
    if (from.empty()) from = "HEAD";
    if (to.empty()) to = "HEAD";
    if (dots == "...") {
      ASSIGN_OR_RETURN(const std::string first, CommitOf(folder, from));
      ASSIGN_OR_RETURN(const std::string second, CommitOf(folder, to));
      const auto merge_base = Git(folder, {"merge-base", first, second});
      if (!merge_base.ok()) {
        return BadInput(
            "{} and {} have no commit in common here; a shallow clone may have to fetch more", from,
            to);
      }
      if (Trim(*merge_base) != first) from = Trim(*merge_base);
    }
    expanded.insert(expanded.end(), {from, to});
  }
  return expanded;
}

fs::path RepositoryOf(const fs::path& folder) {
  const std::string line = Git(folder, {"rev-parse", "--show-toplevel"}).value_or("\n");
  return line.substr(0, line.size() - 1);
}

absl::StatusOr<fs::path> CheckOut(const fs::path& folder, const std::string& commit,
                                  const fs::path& scratch) {
  const fs::path top = RepositoryOf(folder);
  if (top.empty()) return BadInput("{} is not in a git working tree", folder.string());
  const fs::path copy = scratch / top.filename();
  RETURN_IF_ERROR(ExportCommit(top, commit, copy, scratch / ".index"));
  return (copy / RealPath(folder).lexically_relative(top)).lexically_normal();
}

}  // namespace warpwatch
