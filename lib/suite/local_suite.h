// A suite on the user's disk: a folder with a manifest, or a single file.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "lib/blobs/tree.h"
#include "lib/text/text.h"
#include "warpwatch/v1/suite.pb.h"

namespace warpwatch {

struct LocalSuite {
  v1::Suite suite;
  // The files of the snapshot.
  FileMap files;
  // Empty if the suite is not tracked by git.
  std::string git_commit;
  // SuiteOptions::flag_sets. For a single file, local paths are rewritten to those in the snapshot.
  std::vector<Strings> flag_sets;
  // The folder that the manifest's paths are relative to, and the manifest's own path from there.
  // Both are empty for a single file.
  fs::path folder;
  fs::path manifest;
  // The data of all the manifest's benchmarks, which is not in the snapshot.
  std::set<std::string> data_paths;
  // The single file's path in the snapshot; empty for a folder.
  fs::path lone_file;
  // Absolute paths that the builds or a script read, which a snapshot cannot include.
  std::set<std::string> outside_paths;
};

// The Python that runs a single .py file.
struct Interpreter {
  std::string program = "python3";
  std::map<std::string, std::string> variables;
  // The folders of PYTHONPATH.
  Strings module_folders;
  // All of sys.path, and the projects that are installed as editable.
  Strings searched_folders;
};

// The command-line options that affect how a suite is loaded.
struct SuiteOptions {
  std::vector<Strings> flag_sets;
  // Libraries and arguments apply only to a single file; a manifest gives its own.
  Strings libraries;
  Strings arguments;
  // Whether the job's variants choose the Python environment, which then supplies the interpreter.
  bool has_environments = false;
  Interpreter python;
  // If either has names, only that part of the suite is kept.
  Strings builds;
  Strings benchmarks;
  // Whether the snapshot has the manifest even if no command reads it. Any edit of the manifest
  // then counts as a change of source.
  bool keeps_manifest = true;
};

// The files in the folder that git does not ignore, or would not if it were in a repository.
absl::StatusOr<FileMap> SuiteFiles(const fs::path& folder);

absl::StatusOr<LocalSuite> LoadSuite(const fs::path& path, const SuiteOptions& options);

// The suite that `folder` would be if its manifest had this text.
absl::StatusOr<LocalSuite> LoadManifest(const std::string& text, const fs::path& folder,
                                        const SuiteOptions& options);

// Removes from `files` those that do not belong in a snapshot of the `current` suite.
void DropUnneededFiles(const SuiteOptions& options, const LocalSuite& current, FileMap& files);

// The absolute paths that nvcc flags name. Paths under /usr are left out, because the system's own
// files are assumed not to change.
std::set<std::string> OutsidePaths(const Strings& flags);

}  // namespace warpwatch
