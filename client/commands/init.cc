#include <fmt/ranges.h>

#include "client/commands/command.h"
#include "client/console/console.h"
#include "client/job/starter_trials.h"
#include "lib/report/table.h"
#include "lib/suite/local_suite.h"
#include "lib/toolkit/libraries.h"

namespace warpwatch {
namespace {

// The toolkit's libraries that the project's CUDA files include, apart from the driver's.
std::set<std::string> LibrariesOf(const Project& project) {
  std::set<std::string> libraries;
  for (const auto& [path, file] : project.files()) {
    if (path.ends_with(".cu") || path.ends_with(".cuh"))
      libraries.merge(LibrariesIncludedBy(SourceText(file)));
  }
  libraries.erase("cuda");
  return libraries;
}

class Init {
 public:
  void Declare(Options& options) {
    options.Add("[FOLDER]", "", folder_, "The project's folder (default: the current folder)");
    options.Add("--target", "NAMES", targets_, ',', "Build only these targets of the project");
    options.Add("--toolkit", "VERSION", toolkit_,
                "The toolkit to try it with (default: the newest that builds it)");
    options.Add("--no-try", no_try_, "Write the most likely manifest without building it");
    options.SetExamples(
        "  warpwatch init\n  warpwatch init ggml/ --target ggml-cuda --toolkit 12.6");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    if (!IsFolder(folder_)) return BadInput("{} is not a folder", folder_);
    const fs::path path = (fs::path(folder_) / kManifestName).lexically_normal();
    if (IsFile(path)) return BadInput("{} already exists, and was not changed", path.string());
    SayOnInterrupt("Interrupted; no manifest was written. --no-try writes one at once.");
    ASSIGN_OR_RETURN(const Project project, Project::Open(folder_));
    ASSIGN_OR_RETURN(const std::vector<Starter> starters,
                     ProposeStarters(project, Trimmed(targets_)));
    const TriedStarter tried = Try(project, starters, invocation);
    const std::string text = ManifestText(project.Name(), tried.starter);
    ASSIGN_OR_RETURN(const LocalSuite loaded, LoadManifest(text, folder_, {}));
    RETURN_IF_ERROR(WriteFile(path, text));

    const v1::Suite& suite = loaded.suite;
    std::string said = Wrap(fmt::format("Wrote {} for {}, with {} and {}.", path.string(),
                                        tried.starter.system, Count(suite.builds_size(), "build"),
                                        Count(suite.benchmarks_size(), "benchmark")),
                            0);
    for (const std::string& remark : tried.remarks) {
      said += Wrap(remark, 0);
      if (invocation.format != Format::kText) TellText(remark);
    }
    if (const SuiteExtent& extent = tried.starter.extent; !extent.root.empty()) {
      said += Wrap(fmt::format("It refers to files above its folder, so jobs send {} {}.",
                               extent.paths.empty() ? "all of" : "the manifest's `files` from",
                               fs::path(extent.root).string()),
                   0);
    }
    if (const std::set<std::string> libraries = LibrariesOf(project); !libraries.empty()) {
      said +=
          Wrap(fmt::format(
                   "Each toolkit needs the libraries that its sources include: `warpwatch toolkit "
                   "add VERSION --library {}` adds them.",
                   fmt::join(libraries, ",")),
               0);
    }
    said += NextStep(tried);
    invocation.Print(suite, said);
    return 0;
  }

 private:
  std::string NextStep(const TriedStarter& tried) const {
    const std::string submit = "  warpwatch submit " + ShellJoin({folder_});
    if (!tried.toolkits.empty())
      return fmt::format("To see why:\n{} --toolkit {}\n", submit, tried.toolkits);
    return fmt::format(
        "{}\n{}\n",
        tried.works ? "To compare the two newest toolkits:" : "Once the manifest is right:",
        submit);
  }

  TriedStarter Try(const Project& project, const std::vector<Starter>& starters,
                   const Invocation& invocation) const {
    if (no_try_) return {starters[0], false, {"It was not tried."}};
    absl::StatusOr<TriedStarter> tried =
        TryStarters(project, folder_, starters, toolkit_, invocation);
    if (tried.ok()) return *std::move(tried);
    return {
        starters[0], false, {fmt::format("It could not be tried: {}.", Message(tried.status()))}};
  }

  std::string folder_ = ".";
  std::string toolkit_;
  Strings targets_;
  bool no_try_ = false;
};

}  // namespace

CliCommand InitCommand(Options& parent) {
  return MakeCommand<Init>(
      parent.AddCommand("init", "Write a warpwatch.toml for a project, and try it"));
}

}  // namespace warpwatch
