#include "lib/suite/local_suite.h"

#include "lib/suite/git.h"
#include "lib/suite/lone_file.h"
#include "lib/suite/manifest.h"
#include "lib/suite/suite_part.h"
#include "lib/toolkit/options.h"

namespace warpwatch {
namespace {

absl::StatusOr<LocalSuite> LoadFolder(const fs::path& folder, const SuiteOptions& options) {
  const fs::path manifest = (folder / kManifestName).lexically_normal();
  if (!IsFile(manifest)) {
    return BadInput("{} has no {}; `warpwatch init` writes one, or name a single .cu or .py file",
                    folder.string(), kManifestName);
  }
  if (!options.libraries.empty() || !options.arguments.empty()) {
    return BadInput("--library and program arguments are for a single file; put them in {}",
                    manifest.string());
  }
  ASSIGN_OR_RETURN(const std::string text, ReadFile(manifest));
  return LoadManifest(text, folder, options);
}

absl::StatusOr<FileMap> FilesInExtent(const SuiteExtent& extent, const fs::path& manifest,
                                      const fs::path& root) {
  if (!extent.root.empty()) {
    const fs::path repository =
        RepositoryOf(manifest.has_parent_path() ? manifest.parent_path() : ".");
    if (!repository.empty() && *root.lexically_relative(repository).begin() == "..")
      return BadInput("{}: its root is outside the git repository", manifest.string());
  }
  if (extent.paths.empty()) return SuiteFiles(root);
  FileMap files;
  for (const std::string& path : extent.paths) {
    if (IsFile(root / path)) {
      files[path] = root / path;
    } else if (IsFolder(root / path)) {
      ASSIGN_OR_RETURN(const FileMap below, SuiteFiles(root / path));
      for (const auto& [name, file] : below)
        files[(fs::path(path) / name).lexically_normal()] = file;
    } else {
      return BadInput("{}: files names \"{}\", which does not exist", manifest.string(), path);
    }
  }
  return files;
}

}  // namespace

std::set<std::string> OutsidePaths(const Strings& flags) {
  std::set<std::string> outside;
  for (const NvccOption& option : GroupNvccOptions(flags)) {
    const bool has_paths =
        option.NamesIncludeFolders() || option.NamesIncludedFiles() || option.NamesLibraryFolders();
    const Strings paths = has_paths ? option.Values() : Strings{option.words.front()};
    for (const std::string& path : paths) {
      if (path.starts_with('/') && !path.starts_with("/usr/")) outside.insert(path);
    }
  }
  return outside;
}

absl::StatusOr<FileMap> SuiteFiles(const fs::path& folder) {
  const auto list = [&](const Strings& git_options) {
    Strings arguments = git_options;
    arguments.insert(arguments.end(),
                     {"ls-files", "-z", "--cached", "--others", "--exclude-standard"});
    return SplitAtNuls(Git(folder, arguments).value_or(""));
  };
  Strings names = list({});
  // If the folder is outside any repository, or is ignored as a whole, git can still apply the
  // folder's own .gitignore files with the help of an empty repository.
  if (names.empty()) {
    ASSIGN_OR_RETURN(const ScratchFolder empty, ScratchFolder::In(fs::temp_directory_path()));
    if (!Git(empty.path(), {"init", "--bare"}).ok()) return FilesBelow(folder);
    names = list({"--git-dir", empty.path(), "--work-tree", "."});
  }
  // A name that is a folder is a submodule or a symbolic link, which FilesAt expands.
  return FilesAt(folder, names);
}

void DropUnneededFiles(const SuiteOptions& options, const LocalSuite& current, FileMap& files) {
  std::erase_if(files, [&](const auto& file) { return IsWithin(file.first, current.data_paths); });
  const bool is_read = current.suite.DebugString().find(kManifestName) != std::string::npos;
  if (!options.keeps_manifest && !is_read) files.erase(current.manifest);
}

absl::StatusOr<LocalSuite> LoadManifest(const std::string& text, const fs::path& folder,
                                        const SuiteOptions& options) {
  const fs::path manifest = (folder / kManifestName).lexically_normal();
  ASSIGN_OR_RETURN(const SuiteExtent extent, ParseExtent(text, manifest));
  LocalSuite local;
  local.flag_sets = options.flag_sets;
  local.folder = extent.root.empty() ? folder : RealPath(folder / extent.root);
  local.manifest = (RealPath(folder).lexically_relative(RealPath(local.folder)) / kManifestName)
                       .lexically_normal();
  ASSIGN_OR_RETURN(local.files, FilesInExtent(extent, manifest, local.folder));
  ASSIGN_OR_RETURN(local.suite, ParseManifest(text, manifest, local.files));
  for (const v1::Benchmark& benchmark : local.suite.benchmarks())
    local.data_paths.insert(benchmark.data_paths().begin(), benchmark.data_paths().end());
  DropUnneededFiles(options, local, local.files);
  return local;
}

absl::StatusOr<LocalSuite> LoadSuite(const fs::path& path, const SuiteOptions& options) {
  const bool is_folder = IsFolder(path);
  if (!is_folder && !IsFile(path)) return BadInput("{} does not exist", path.string());
  const bool is_single_file = !is_folder && path.filename() != kManifestName;
  const bool is_script = path.extension() == ".py";
  if (is_single_file && path.extension() != ".cu" && path.extension() != ".ptx" && !is_script) {
    return BadInput("{} is neither a .cu, .ptx or .py file nor a folder with a {}", path.string(),
                    kManifestName);
  }
  fs::path folder = is_folder ? path : path.parent_path();
  if (folder.empty()) folder = ".";
  const auto load_file = is_script ? LoadLoneScript : LoadLoneFile;
  auto local = is_single_file ? load_file(path, options) : LoadFolder(folder, options);
  // An unreadable file is for the user to fix, so it is not reported as a failure of the farm.
  if (!local.ok()) return absl::InvalidArgumentError(local.status().message());
  RETURN_IF_ERROR(KeepPart(options.builds, options.benchmarks, local->suite));
  for (const Strings& flags : local->flag_sets) local->outside_paths.merge(OutsidePaths(flags));
  for (const v1::Build& build : local->suite.builds()) {
    local->outside_paths.merge(OutsidePaths({build.flags().begin(), build.flags().end()}));
  }
  const std::string pathspec = is_single_file ? path.filename() : ".";
  const bool is_tracked = !Git(folder, {"ls-files", "--", pathspec}).value_or("").empty();
  if (is_tracked) local->git_commit = CommitOf(folder, "HEAD").value_or("");
  return local;
}

}  // namespace warpwatch
