#include "lib/bundle/bundle.h"

#include "client/commands/command.h"
#include "client/job/investigation.h"
#include "lib/bundle/minimal.h"
#include "lib/bundle/texts.h"
#include "lib/files/locations.h"
#include "lib/report/table.h"
#include "warpwatch/v1/cli.pb.h"

namespace warpwatch {
namespace {

class Bundle {
 public:
  void Declare(Options& options) {
    job_.Declare(options);
    options.Add("--kernel", "TEXT", kernel_,
                "Any part of the kernel's name (default: the one that got worse)");
    options.Add("-o,--output", "FILE", path_, "The archive to write: a .tar.gz, .tar.xz or .zip");
    options.Add("--no-source", no_source_, "Leave out the source and data; the PTX stays");
    options.Add("--minimal", minimal_,
                "Hold only the kernel, one saved launch, and a program that replays it");
    options.SetExamples(
        "  warpwatch bundle 12 --kernel y_solve -o y_solve.tar.gz\n"
        "  warpwatch bundle 12 --kernel y_solve -o y_solve.tar.xz --minimal");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    ASSIGN_OR_RETURN(const std::int64_t job, job_.Number(invocation));
    if (path_.empty() || IsFolder(path_))
      return BadInput("name the file to write, as in -o bundle.tar.gz");
    v1::StartInvestigationRequest request;
    request.set_job(job);
    request.set_kernel(ValidText(kernel_));
    request.set_code_only(true);
    request.set_capture(minimal_);
    request.set_user(UserName());
    if (minimal_ && no_source_)
      return BadInput(
          "a minimal bundle has no source but needs the kernel's data, so leave out --no-source");
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    ASSIGN_OR_RETURN(
        const auto investigation,
        Investigate(farm, request, /*with_code=*/true, invocation.KeepAlive(), invocation.local()));
    const BlobReader read = [&](const Strings& digests, const BlobVisitor& visit) {
      return farm.DownloadBlobs(digests, visit, /*stop=*/{});
    };
    v1::Bundle bundle;
    Strings remarks;
    ASSIGN_OR_RETURN(const ArchiveFiles members,
                     minimal_ ? GatherMinimal(investigation, read, bundle, remarks)
                              : GatherFull(investigation, read, remarks));
    RETURN_IF_ERROR(WriteChunks(path_, [&](const ByteSink& sink) {
      return PackArchive(members, fs::path(path_).filename(), read, sink);
    }));
    const Strings files = PathsIn(members);
    bundle.set_path(ValidText(path_));
    bundle.mutable_files()->Add(files.begin(), files.end());
    std::string text = Wrap(fmt::format("Wrote {}, with:", bundle.path()), 0);
    for (const std::string& entry : Contents(files)) text += Wrap(entry, 2);
    for (const std::string& remark : remarks) text += remark;
    invocation.Print(bundle, text);
    return 0;
  }

 private:
  // Each of these two adds the lines that are to follow the list of files.
  absl::StatusOr<ArchiveFiles> GatherFull(const v1::GetInvestigationResponse& investigation,
                                          const BlobReader& read, Strings& remarks) const {
    remarks.push_back(
        Wrap(no_source_ ? "It has no source, though the PTX shows what that file's kernels compute."
                        : "It has your source and data; --no-source leaves them out.",
             0));
    if (investigation.case_().code_only()) {
      remarks.push_back(
          Wrap(fmt::format(
                   "After `warpwatch explain {}`, a bundle also has the cause and the workarounds.",
                   investigation.job()),
               0));
    }
    return GatherBundle(investigation, kernel_, !no_source_, read);
  }

  static absl::StatusOr<ArchiveFiles> GatherMinimal(
      const v1::GetInvestigationResponse& investigation, const BlobReader& read, v1::Bundle& bundle,
      Strings& remarks) {
    ASSIGN_OR_RETURN(MinimalBundle minimal, GatherMinimalBundle(investigation, read));
    bundle.set_replay_output(ValidText(minimal.output));
    remarks.push_back(Wrap("On the farm's GPU, its replay printed:", 0));
    for (const std::string& line : Split(bundle.replay_output(), "\n"))
      remarks.push_back(Wrap(line, 2));
    remarks.push_back(Wrap(
        minimal.data_notice + " It has no source, but its PTX shows what the kernel computes.", 0));
    return std::move(minimal.files);
  }

  JobArgument job_;
  std::string kernel_, path_;
  bool no_source_ = false;
  bool minimal_ = false;
};

}  // namespace

CliCommand BundleCommand(Options& parent) {
  return MakeCommand<Bundle>(
      parent.AddCommand("bundle", "Write an archive that reproduces one result, for a bug report"));
}

}  // namespace warpwatch
