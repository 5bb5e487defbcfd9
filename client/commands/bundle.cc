#include "lib/bundle/bundle.h"

#include "client/commands/command.h"
#include "client/job/investigation.h"
#include "lib/bundle/texts.h"
#include "lib/files/locations.h"
#include "lib/report/table.h"
#include "warpwatch/v1/cli.pb.h"

namespace warpwatch {
namespace {

class Bundle {
 public:
  void Declare(Options& options) {
    options.Add("JOB", "", job_, "The job's number");
    options.Add("--kernel", "TEXT", kernel_,
                "Any part of the kernel's name (default: the one that got worse)");
    options.Add("-o,--output", "FILE", path_, "The archive to write: a .tar.gz, .tar.xz or .zip");
    options.Add("--no-source", no_source_, "Leave out the source and data; the PTX stays");
    options.SetExamples(
        "  warpwatch bundle 12 --kernel y_solve -o y_solve.tar.gz\n"
        "  warpwatch bundle 12 --kernel y_solve -o y_solve.zip --no-source");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    if (path_.empty() || IsFolder(path_))
      return BadInput("name the file to write, as in -o bundle.tar.gz");
    v1::StartInvestigationRequest request;
    request.set_job(job_);
    request.set_kernel(ValidText(kernel_));
    request.set_code_only(true);
    request.set_user(UserName());
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    ASSIGN_OR_RETURN(
        const auto investigation,
        Investigate(farm, request, /*with_code=*/true, invocation.KeepAlive(), invocation.local()));
    const BlobReader read = [&](const Strings& digests, const BlobVisitor& visit) {
      return farm.DownloadBlobs(digests, visit, /*stop=*/{});
    };
    ASSIGN_OR_RETURN(const ArchiveFiles members,
                     GatherBundle(investigation, kernel_, !no_source_, read));
    RETURN_IF_ERROR(WriteChunks(path_, [&](const ByteSink& sink) {
      return PackArchive(members, fs::path(path_).filename(), read, sink);
    }));
    const Strings files = PathsIn(members);

    v1::Bundle bundle;
    bundle.set_path(ValidText(path_));
    bundle.mutable_files()->Add(files.begin(), files.end());
    std::string text = Wrap(fmt::format("Wrote {}, with:", bundle.path()), 0);
    for (const std::string& entry : Contents(files)) text += Wrap(entry, 2);
    text +=
        Wrap(no_source_ ? "It has no source, though the PTX shows what that file's kernels compute."
                        : "It has your source and data; --no-source leaves them out.",
             0);
    if (investigation.case_().code_only())
      text +=
          Wrap(fmt::format(
                   "After `warpwatch explain {}`, a bundle also has the cause and the workarounds.",
                   job_),
               0);
    invocation.Print(bundle, text);
    return 0;
  }

 private:
  std::int64_t job_ = 0;
  std::string kernel_, path_;
  bool no_source_ = false;
};

}  // namespace

CliCommand BundleCommand(Options& parent) {
  return MakeCommand<Bundle>(
      parent.AddCommand("bundle", "Write an archive that reproduces one result, for a bug report"));
}

}  // namespace warpwatch
