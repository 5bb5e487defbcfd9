#include "client/job/inputs.h"

#include <map>
#include "client/console/console.h"
#include "client/job/interpreter.h"
#include "lib/blobs/digest.h"
#include "lib/blobs/tree_limits.h"
#include "lib/rpc/upload.h"
#include "lib/suite/git.h"
#include "lib/suite/revision.h"

namespace warpwatch {
namespace {

// Returns everything in the suite except its builds, as text that can be compared.
std::string BenchmarksOf(v1::Suite suite) {
  suite.clear_builds();
  return suite.DebugString();
}

Strings DataPathsOf(const v1::Benchmark& benchmark) {
  return {benchmark.data_paths().begin(), benchmark.data_paths().end()};
}

}  // namespace

absl::StatusOr<JobInputs::DataSets> JobInputs::ListData(const LocalSuite& suite) {
  DataSets data;
  for (const v1::Benchmark& benchmark : suite.suite.benchmarks()) {
    const Strings paths = DataPathsOf(benchmark);
    if (paths.empty() || data.contains(paths)) continue;
    ASSIGN_OR_RETURN(data[paths], FilesAt(suite.folder, paths));
    const absl::Status checked = CheckTreeLimits(data[paths], TreeKind::kData);
    if (!checked.ok()) return BadInput("benchmark {}: {}", benchmark.name(), Message(checked));
  }
  return data;
}

absl::StatusOr<JobInputs> JobInputs::Of(LocalSuite suite) {
  JobInputs inputs;
  *inputs.request_.mutable_suite() = suite.suite;
  ASSIGN_OR_RETURN(const DataSets data, ListData(suite));
  ASSIGN_OR_RETURN(*inputs.request_.mutable_snapshot(), inputs.AddSnapshot(suite.files));
  RETURN_IF_ERROR(inputs.AddData(data));
  inputs.suite_ = std::move(suite);
  return inputs;
}

absl::StatusOr<JobInputs> JobInputs::Gather(fs::path path, SuiteOptions options,
                                            Strings revisions) {
  if (path.extension() == ".py" && IsFile(path)) {
    // Python looks for modules beside a link's target.
    if (RealPath(path).extension() == ".py") path = RealPath(path);
    ASSIGN_OR_RETURN(options.python, options.has_environments ? Interpreter{.program = "python"}
                                                              : FindInterpreter());
  }
  JobInputs inputs;
  ASSIGN_OR_RETURN(inputs.suite_, LoadSuite(path, options));
  v1::JobRequest& request = inputs.request_;
  *request.mutable_suite() = inputs.suite_.suite;
  request.set_git_commit(inputs.suite_.git_commit);
  // Reading the data can take minutes, so it is checked first and read last.
  ASSIGN_OR_RETURN(const DataSets data, ListData(inputs.suite_));
  if (revisions.empty()) {
    ASSIGN_OR_RETURN(*request.mutable_snapshot(), inputs.AddSnapshot(inputs.suite_.files));
  }
  const fs::path folder = IsFolder(path) ? path : fs::absolute(path).parent_path();
  ASSIGN_OR_RETURN(revisions, ExpandRanges(folder, revisions));
  if (revisions.size() == 1 && revisions[0] != kWorkingTree) revisions.emplace_back(kWorkingTree);
  for (const std::string& name : revisions) {
    v1::Revision& revision = *request.add_revisions();
    if (name == kWorkingTree) {
      revision.set_label("working tree");
      ASSIGN_OR_RETURN(*revision.mutable_snapshot(), inputs.AddSnapshot(inputs.suite_.files));
      continue;
    }
    ASSIGN_OR_RETURN(ScratchFolder scratch, ScratchFolder::In(fs::temp_directory_path()));
    ASSIGN_OR_RETURN(const LocalSuite then,
                     LoadRevision(path, options, inputs.suite_, name, scratch.path()));
    inputs.checkouts_.push_back(std::move(scratch));
    if (BenchmarksOf(then.suite) != BenchmarksOf(inputs.suite_.suite)) {
      Tell("The manifest's benchmarks differ at {}; the working tree's are run for all revisions.",
           name);
    }
    revision.set_label(name == then.git_commit ? name.substr(0, 12) : name);
    revision.set_git_commit(then.git_commit);
    *revision.mutable_builds() = then.suite.builds();
    const absl::StatusOr<std::string> snapshot = inputs.AddSnapshot(then.files);
    if (!snapshot.ok()) return BadInput("at revision {}: {}", name, Message(snapshot.status()));
    revision.set_snapshot(*snapshot);
  }
  RETURN_IF_ERROR(inputs.AddData(data));
  return inputs;
}

absl::StatusOr<std::string> JobInputs::Add(const FileMap& files) {
  const auto tree = DescribeTree(files);
  if (!tree.ok()) return BadInput("{}", Message(tree.status()));
  trees_.emplace_back(*tree, files);
  return Digest(tree->SerializeAsString());
}

absl::StatusOr<std::string> JobInputs::AddSnapshot(const FileMap& files) {
  RETURN_IF_ERROR(CheckTreeLimits(files, TreeKind::kSnapshot));
  return Add(files);
}

absl::Status JobInputs::AddData(const DataSets& data) {
  // Maps a list of data paths to the digest of its tree. A benchmark without data has no tree.
  std::map<Strings, std::string> digests = {{{}, ""}};
  for (v1::Benchmark& benchmark : *request_.mutable_suite()->mutable_benchmarks()) {
    const Strings paths = DataPathsOf(benchmark);
    if (!digests.contains(paths)) {
      SetLiveLine("Reading the data of " + benchmark.name());
      ASSIGN_OR_RETURN(digests[paths], Add(data.at(paths)));
    }
    benchmark.set_data(digests[paths]);
  }
  return absl::OkStatus();
}

absl::Status JobInputs::Upload(const Connection& farm) const {
  SetLiveLine("Sending the files that the farm lacks");
  for (const auto& [tree, files] : trees_) RETURN_IF_ERROR(UploadTree(farm, tree, files));
  return absl::OkStatus();
}

}  // namespace warpwatch
