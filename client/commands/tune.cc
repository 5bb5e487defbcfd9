#include <unistd.h>

#include "client/commands/command.h"
#include "client/console/console.h"
#include "client/job/follow.h"
#include "client/job/inputs.h"
#include "client/job/investigation.h"
#include "client/job/outcome.h"
#include "client/local/local_farm.h"
#include "lib/files/locations.h"
#include "lib/report/printable.h"
#include "lib/report/table.h"
#include "lib/report/tuning.h"
#include "lib/toolkit/options.h"

namespace warpwatch {
namespace {

// The folder on the user's disk that the snapshot's paths, and so a patch's, are relative to.
fs::path RootOfSnapshot(const LocalSuite& suite) {
  if (!suite.folder.empty()) return suite.folder;
  auto [name, root] = *suite.files.begin();
  for (auto parts = std::ranges::distance(fs::path(name)); parts > 0; --parts)
    root = root.parent_path();
  return root;
}

// Whether any kernel's settings were tried, so that the absence of a patch says something.
bool TriedAnything(const v1::Tuning& tuning) {
  return std::ranges::any_of(tuning.benchmarks(), [](const v1::TunedBenchmark& benchmark) {
    return std::ranges::any_of(benchmark.kernels(), [](const v1::TunedKernel& kernel) {
      return kernel.state() != v1::TUNING_STATE_NOT_TRIED;
    });
  });
}

class TuneKernels {
 public:
  void Declare(Options& options) {
    options.Add("[PATH]", "", path_,
                "A .cu file, or a folder with a manifest (default: the corpus)");
    options.Add("--toolkit", "VERSION", toolkit_, "The CUDA toolkit (default: the newest)");
    options.Add(
        "--kernel", "TEXT", kernel_,
        "Only the kernels with TEXT in their names (default: those that take the most time)");
    options.Add("-o,--output", "FILE", output_,
                "Write the patch to this file, and not to the terminal");
    options.Add("--flags", "FLAGS", flags_, "nvcc flags to build with");
    options.Add("--arch", "ARCH", arch_, "The architecture, such as sm_90a (default: the GPU's)");
    options.Add("--gpu", "MODEL", gpu_, "The GPU model, such as H100 (default: the most common)");
    options.Add("--library", "NAMES", libraries_, ',',
                "CUDA libraries that a .cu file needs, such as cufft");
    options.Add("--budget", "TIME", budget_, "GPU time in all (default 10m)");
    options.Add("--all", all_, "List every kernel, however little time it takes");
    options.SetExamples(
        "  warpwatch tune solver.cu -o solver.patch && git apply solver.patch\n"
        "  warpwatch tune . --toolkit 13.0 --kernel y_solve --budget 2m");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    SayOnInterrupt("Interrupted; no job was submitted.");
    RETURN_IF_ERROR(CheckPatchPath(output_));
    ASSIGN_OR_RETURN(v1::StartInvestigationRequest search, MakeSearch());
    const auto flags = ParseVariantFlags(flags_);
    if (!flags.ok()) return BadInput("--flags {}", Message(flags.status()));
    const SuiteOptions options{.flag_sets = {*flags},
                               .libraries = Trimmed(libraries_),
                               .arguments = invocation.program_arguments,
                               .keeps_manifest = false};
    ASSIGN_OR_RETURN(const JobInputs inputs, JobInputs::Gather(path_, options, /*revisions=*/{}));
    v1::SubmitJobRequest submission;
    ASSIGN_OR_RETURN(*submission.mutable_request(), MakeJob(inputs, invocation));
    if (invocation.local()) RETURN_IF_ERROR(LocalFarm(Home()).Up(LocalFarm::kRestartOutdated));
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    RETURN_IF_ERROR(inputs.Upload(farm));
    SayOnInterrupt("Interrupted; `warpwatch jobs` shows whether the job was submitted.");
    ASSIGN_OR_RETURN(const v1::SubmitJobResponse job, farm.Call(submission));
    Tell("Job {} runs the program once, to see what it launches.", job.job());
    RETURN_IF_ERROR(FollowJob(farm, job.job(), invocation.KeepAlive(), invocation.local()));

    search.set_job(job.job());
    ASSIGN_OR_RETURN(const auto report, Investigate(farm, search, /*with_code=*/false,
                                                    invocation.KeepAlive(), invocation.local()));
    const v1::Tuning& tuning = report.tuning();
    // The patch took GPU time to find, so it is printed if it cannot be written.
    const absl::Status written = WritePatch(output_, tuning.patch());
    invocation.Print(report, Render(report, RootOfSnapshot(inputs.suite()), written.ok()));
    RETURN_IF_ERROR(written);
    return !tuning.summary().empty() && TriedAnything(tuning) ? 0 : kExitFarmFailure;
  }

 private:
  absl::StatusOr<v1::StartInvestigationRequest> MakeSearch() const {
    v1::StartInvestigationRequest search;
    search.set_tune(true);
    search.set_kernel(ValidText(kernel_));
    search.set_user(UserName());
    if (budget_.empty()) return search;
    ASSIGN_OR_RETURN(const double seconds, ParseSeconds(budget_));
    search.set_budget_seconds(seconds);
    return search;
  }

  absl::StatusOr<v1::JobRequest> MakeJob(const JobInputs& inputs,
                                         const Invocation& invocation) const {
    if ((toolkit_ + arch_ + gpu_).find(',') != std::string::npos || Lower(gpu_) == "all")
      return BadInput("a patch is for one toolkit, architecture and GPU model; tune each in turn");
    v1::JobRequest request = inputs.request();
    request.add_toolkits(ValidText(Trim(toolkit_)));
    const Strings& flags = inputs.suite().flag_sets.at(0);
    if (!flags.empty()) request.add_flag_sets()->mutable_flags()->Add(flags.begin(), flags.end());
    if (!arch_.empty()) request.add_archs(ValidText(Trim(arch_)));
    if (!gpu_.empty()) request.add_gpus(ValidText(Trim(gpu_)));
    if (!inputs.suite().outside_paths.empty()) request.set_salt(RandomToken());
    request.set_compile_only_without_gpu(invocation.local());
    request.set_user(UserName());
    v1::Effort& effort = *request.mutable_effort();
    effort.set_rounds(1);
    effort.set_budget_seconds(1);
    // A run with a focus spends no process on the wall time.
    effort.mutable_focus();
    return request;
  }

  std::string Render(const v1::GetInvestigationResponse& report, const fs::path& root,
                     bool was_written) const {
    const bool coloured = WantsColour(STDOUT_FILENO);
    const v1::Tuning& tuning = report.tuning();
    const bool is_in_file = !output_.empty() && was_written;
    std::string text = RenderTuning(tuning, all_, coloured);
    if (!tuning.patch().empty() && !is_in_file) text += Printable(tuning.patch()) + "\n";
    text += Paint(Wrap(tuning.summary(), 0), Colour::kBold, coloured);
    for (const std::string& note : report.notes()) text += Wrap(note, 0);
    if (!TriedAnything(tuning))
      return text +
             Wrap(fmt::format("`warpwatch show {}` has the program's run.", report.job()), 0);
    text += Wrap(
        fmt::format("The search took {} of GPU time.", FormatSeconds(report.gpu_seconds())), 0);
    if (tuning.patch().empty()) return text;
    if (!is_in_file) return text + Wrap("-o FILE writes the patch, for `git apply`.", 0);
    Strings command = {"git", "apply", output_};
    if (RealPath(root) != RealPath("."))
      command = {"git", "-C", fs::proximate(root), "apply", fs::absolute(output_)};
    return text + "To apply the patch: " + PrintableLine(ShellJoin(command)) + "\n";
  }

  std::string path_ = CorpusFolder();
  std::string toolkit_ = "newest";
  std::string kernel_, output_, flags_, arch_, gpu_, budget_;
  Strings libraries_;
  bool all_ = false;
};

}  // namespace

CliCommand TuneCommand(Options& parent) {
  return MakeCommand<TuneKernels>(
      parent.AddCommand("tune", "Find faster settings for single kernels, and write a patch"));
}

}  // namespace warpwatch
