#include "lib/suite/revision.h"

#include "lib/suite/git.h"
#include "lib/suite/manifest.h"
#include "lib/suite/suite_part.h"

namespace warpwatch {
namespace {

// Modules that come from the repository by another way than the snapshot are the same for all
// revisions.
absl::Status CheckImportsFollowRevision(const fs::path& folder, const Interpreter& python) {
  for (const std::string& searched : python.searched_folders) {
    if (!IsFolder(searched) || RepositoryOf(searched) != RepositoryOf(folder) ||
        Git(searched, {"ls-files"}).value_or("").empty())
      continue;
    return BadInput(
        "every revision would import the working tree's modules in {}, which is on PYTHONPATH or "
        "installed as editable; use a manifest that sets environment.PYTHONPATH to a relative path",
        searched);
  }
  return absl::OkStatus();
}

// Python imports whatever it finds, so a script must not see the files of later revisions. Those
// that git ignores, such as extension modules, belong to no revision, and stay.
absl::Status DropCurrentModules(const fs::path& folder, FileMap& files) {
  ASSIGN_OR_RETURN(const std::string listed,
                   Git(folder, {"ls-files", "-z", "--cached", "--others", "--exclude-standard"}));
  for (const std::string& name : SplitAtNuls(listed)) {
    if (files.contains(name) && files.at(name) == folder / name) files.erase(name);
  }
  return absl::OkStatus();
}

// `old_folder` is the exported copy of the file's folder. The snapshot keeps the current layout, so
// that the same flags work for every revision. It has the old version of each current file that
// existed then, plus any other files that the old source included.
absl::StatusOr<LocalSuite> SingleFileAtRevision(const fs::path& path, const fs::path& old_folder,
                                                const SuiteOptions& options,
                                                const LocalSuite& current,
                                                const fs::path& scratch) {
  LocalSuite local = current;
  const fs::path folder = RealPath(fs::absolute(path).parent_path());
  if (path.extension() == ".py") {
    RETURN_IF_ERROR(CheckImportsFollowRevision(folder, options.python));
    RETURN_IF_ERROR(DropCurrentModules(folder, local.files));
  }
  const auto is_exported = [&](const fs::path& file) {
    return file.string().starts_with(scratch.string());
  };
  const auto add = [&](const fs::path& old_file) {
    const fs::path name =
        (current.lone_file.parent_path() / old_file.lexically_relative(old_folder))
            .lexically_normal();
    if (IsTreePath(name.string())) local.files[name] = old_file;
  };
  for (const auto& [name, file] : current.files) {
    const fs::path old_file = (old_folder / file.lexically_relative(folder)).lexically_normal();
    if (file.is_absolute() && is_exported(old_file) && IsFile(old_file)) add(old_file);
  }
  ASSIGN_OR_RETURN(const LocalSuite old_suite, LoadSuite(old_folder / path.filename(), options));
  for (const auto& [name, file] : old_suite.files) {
    if (is_exported(file)) add(file);
  }
  return local;
}

absl::StatusOr<LocalSuite> FolderAtRevision(const fs::path& old_folder, const SuiteOptions& options,
                                            const LocalSuite& current) {
  const fs::path manifest = current.folder / current.manifest;
  ASSIGN_OR_RETURN(const std::string current_text, ReadFile(manifest));
  ASSIGN_OR_RETURN(const SuiteExtent extent, ParseExtent(current_text, manifest));
  LocalSuite local = current;
  ASSIGN_OR_RETURN(local.files, extent.paths.empty() ? FilesBelow(old_folder)
                                                     : FilesAt(old_folder, extent.paths));
  DropUnneededFiles(options, current, local.files);
  if (!IsFile(old_folder / current.manifest)) return local;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(old_folder / current.manifest));
  ASSIGN_OR_RETURN(const SuiteExtent old_extent, ParseExtent(text, manifest));
  // The paths of a manifest with another root do not fit these files.
  if (old_extent.root != extent.root) return local;
  // The old manifest is parsed as if it were in the current folder, because the data is there.
  ASSIGN_OR_RETURN(local.suite, ParseManifest(text, manifest, local.files));
  // The revision may lack the part that was asked for, and is then built as the working tree is.
  if (!KeepPart(options.builds, options.benchmarks, local.suite).ok()) local.suite = current.suite;
  return local;
}

}  // namespace

absl::StatusOr<LocalSuite> LoadRevision(const fs::path& path, const SuiteOptions& options,
                                        const LocalSuite& current, const std::string& revision,
                                        const fs::path& scratch) {
  const bool is_single_file = current.folder.empty();
  const fs::path folder = is_single_file ? fs::absolute(path).parent_path() : current.folder;
  ASSIGN_OR_RETURN(const std::string commit, CommitOf(folder, revision));
  ASSIGN_OR_RETURN(const fs::path old_folder, CheckOut(folder, commit, RealPath(scratch)));
  const bool existed = is_single_file ? IsFile(old_folder / path.filename()) : IsFolder(old_folder);
  if (!existed) return BadInput("{} does not exist at revision {}", path.string(), revision);
  auto local = is_single_file
                   ? SingleFileAtRevision(path, old_folder, options, current, RealPath(scratch))
                   : FolderAtRevision(old_folder, options, current);
  if (!local.ok()) return BadInput("at revision {}: {}", revision, Message(local.status()));
  local->git_commit = commit;
  return local;
}

}  // namespace warpwatch
