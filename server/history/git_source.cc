#include "server/history/git_source.h"

#include <re2/re2.h>

#include "lib/blobs/digest.h"
#include "lib/blobs/tree_limits.h"
#include "lib/process/process.h"
#include "lib/suite/local_suite.h"
#include "server/store/blobs.h"

namespace warpwatch {
namespace {

absl::Status Clone(const v1::GitSource& source, const fs::path& folder) {
  Command command{.arguments = {"git", "clone", "--quiet", "--depth=1", "--recurse-submodules",
                                "--shallow-submodules"},
                  .time_limit = absl::Minutes(10)};
  if (!source.branch().empty()) command.arguments.push_back("--branch=" + source.branch());
  command.arguments.insert(command.arguments.end(), {"--", source.url(), folder});
  command.environment.insert_or_assign("GIT_TERMINAL_PROMPT", std::string("0"));
  ASSIGN_OR_RETURN(const Exit exit, Run(command));
  if (exit.ok()) return absl::OkStatus();
  return BadInput(
      "cannot fetch {}: {}", PublicUrl(source.url()),
      exit.timed_out ? "it took over 10 minutes" : PublicUrl(FirstLines(exit.output, 2)));
}

// A link or an #include must not put the server's own files into a snapshot.
absl::Status CheckInside(const fs::path& file, const fs::path& top) {
  if (IsTreePath(RealPath(file).lexically_relative(top).string())) return absl::OkStatus();
  return BadInput("{} leads out of the repository", file.lexically_relative(top).string());
}

// Every symbolic link must point to `top`, the root of the clone, or to something inside it.
absl::Status CheckLinks(const fs::path& top) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(top, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->is_symlink(error) && RealPath(entry->path()) != top)
      RETURN_IF_ERROR(CheckInside(entry->path(), top));
  }
  return absl::OkStatus();
}

// Stores the files and their listing as blobs, and returns the listing's digest.
absl::StatusOr<std::string> StoreTree(Database& database, const FileMap& files, TreeKind kind,
                                      const fs::path& top) {
  for (const auto& [name, file] : files) RETURN_IF_ERROR(CheckInside(file, top));
  RETURN_IF_ERROR(CheckTreeLimits(files, kind));
  ASSIGN_OR_RETURN(const v1::Tree tree, DescribeTree(files));
  return PutTree(database, tree, files);
}

}  // namespace

std::string PublicUrl(std::string text) {
  RE2::GlobalReplace(&text, R"(://[^/@\s]*@)", "://");
  return text;
}

absl::Status FetchSuite(Database& database, v1::Sweep& sweep) {
  const v1::GitSource& source = sweep.git();
  if (!source.path().empty() && !IsTreePath(source.path()))
    return BadInput("\"{}\" is no path inside a repository", source.path());
  ASSIGN_OR_RETURN(const ScratchFolder scratch, ScratchFolder::In(fs::temp_directory_path()));
  // A suite whose manifest gives no name is named after its folder. The clone's folder therefore
  // gets the repository's name, which is the last part of the URL without ".git".
  std::string name = "suite";
  RE2::PartialMatch(source.url(), R"((\w[\w.-]*?)(?:\.git)?/*$)", &name);
  const fs::path top = RealPath(scratch.path()) / name;
  RETURN_IF_ERROR(Clone(source, top));
  RETURN_IF_ERROR(CheckLinks(top));
  auto local = LoadSuite(source.path().empty() ? top : top / source.path(), /*options=*/{});
  if (!local.ok()) {
    // Remove the server's scratch folder from the paths in the message.
    std::string text = Message(local.status());
    RE2::GlobalReplace(&text, RE2::QuoteMeta(top.parent_path().string() + "/"), "");
    return BadInput("{}", text);
  }
  v1::JobRequest& request = *sweep.mutable_request();
  *request.mutable_suite() = local->suite;
  request.set_git_commit(local->git_commit);
  if (!local->outside_paths.empty()) request.set_salt(RandomToken());
  ASSIGN_OR_RETURN(*request.mutable_snapshot(),
                   StoreTree(database, local->files, TreeKind::kSnapshot, top));
  for (v1::Benchmark& benchmark : *request.mutable_suite()->mutable_benchmarks()) {
    if (benchmark.data_paths().empty()) continue;
    ASSIGN_OR_RETURN(const FileMap files, FilesAt(local->folder, {benchmark.data_paths().begin(),
                                                                  benchmark.data_paths().end()}));
    ASSIGN_OR_RETURN(*benchmark.mutable_data(), StoreTree(database, files, TreeKind::kData, top));
  }
  return absl::OkStatus();
}

}  // namespace warpwatch
