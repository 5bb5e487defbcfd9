#include "client/commands/command.h"
#include "lib/suite/local_suite.h"
#include "lib/suite/manifest.h"
#include "lib/suite/starter.h"

namespace warpwatch {
namespace {

class Init {
 public:
  void Declare(Options& options) {
    options.Add("[FOLDER]", "", folder_, "The project's folder (default: the current folder)");
    options.SetExamples("  warpwatch init\n  warpwatch init solver/");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    if (!IsFolder(folder_)) return BadInput("{} is not a folder", folder_);
    const fs::path path = (fs::path(folder_) / kManifestName).lexically_normal();
    if (IsFile(path)) return BadInput("{} already exists, and was not changed", path.string());
    ASSIGN_OR_RETURN(const FileMap files, SuiteFiles(folder_));
    const std::string name = ValidText(RealPath(path).parent_path().filename().string());
    ASSIGN_OR_RETURN(const std::string text, StarterManifest(name, files));
    ASSIGN_OR_RETURN(const v1::Suite suite, ParseManifest(text, path, files));
    RETURN_IF_ERROR(WriteFile(path, text));
    invocation.Print(
        suite, fmt::format("Wrote {} with {} and {}. Check its commands, then run:\n"
                           "  warpwatch submit {} --toolkit 12.4,12.6\n",
                           path.string(), Count(suite.builds_size(), "build"),
                           Count(suite.benchmarks_size(), "benchmark"), ShellJoin({folder_})));
    return 0;
  }

 private:
  std::string folder_ = ".";
};

}  // namespace

CliCommand InitCommand(Options& parent) {
  return MakeCommand<Init>(
      parent.AddCommand("init", "Write a starter warpwatch.toml for a project"));
}

}  // namespace warpwatch
