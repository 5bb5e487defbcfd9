#include <unistd.h>

#include <fmt/ranges.h>
#include <map>
#include <optional>
#include "client/commands/command.h"
#include "client/console/console.h"
#include "client/job/follow.h"
#include "client/job/inputs.h"
#include "client/job/outcome.h"
#include "client/job/trial.h"
#include "client/job/variant_options.h"
#include "client/job/view.h"
#include "client/local/local_farm.h"
#include "lib/files/locations.h"
#include "lib/report/table.h"
#include "lib/suite/no_build.h"
#include "lib/suite/window.h"

namespace warpwatch {
namespace {

class Submit {
 public:
  void Declare(Options& options) {
    options.Add("[PATH]", "", path_,
                "A .cu, .ptx or .py file, or a manifest's folder (default: the corpus)");
    variants_.DeclareForJob(options);
    options.Add("--build", "NAMES", builds_, ',', "Only these builds, with their benchmarks");
    options.Add("--benchmark", "NAMES", benchmarks_, ',', "Only these benchmarks");
    options.Add("--arch", "ARCHS", archs_, ',',
                "Architectures, such as sm_90, or own (default: the GPU's, else sm_90)");
    options.Add("--gpu", "MODELS", gpus_, ',',
                "GPU models, such as H100, or all (default: the most common)");
    options.Add("--label", "KEY=VALUE", labels_, /*separator=*/0,
                "Run only on workers with this label");
    options.Add("--ptx-only", ptx_only_, "Have the driver compile the PTX");
    options.Add("--budget", "TIME", budget_,
                "GPU time for each benchmark, spent until every verdict is settled");
    options.Add("--method", "METHOD", method_,
                "auto (default), launch (replay single launches) or process (whole runs)");
    options.Add("--rounds", "N", rounds_, "Run each variant whole exactly this often");
    options.Add("--quick", quick_, "End each program once its kernels have been measured");
    options.Add("--window", "WHERE", window_,
                "A quick run of nvtx:NAME, profiler, or launches such as 200 or 1001-1200");
    options.Add("--samples-only", samples_only_,
                "Take neither identical code nor earlier runs as evidence");
    options.Add("--rebuild", rebuild_, "Reuse no earlier build");
    options.Add("--library", "NAMES", libraries_, ',',
                "CUDA libraries that a .cu file needs, such as cufft");
    options.Add("--no-run", no_run_, "Compare compile-only");
    options.Add("--detach", detach_, "Print the job's number, and do not wait");
    options.Add("--fail-on", "VERDICTS", fail_on_, ',',
                "Verdicts, high-risk, dropped-arch, none (default: slower,broken,at-risk)");
    options.Add("--all", all_, "List every kernel, however many did not change");
    options.SetExamples(
        "  warpwatch submit my_kernels.cu --toolkit 12.4,12.6,13.0\n"
        "  warpwatch submit solver.cu --toolkit 12.6,13.0 -- --size 256     # its own arguments\n"
        "  warpwatch submit suite/ --toolkit 13.0 --flags '' --flags '-maxrregcount=64'\n"
        "  warpwatch submit . --rev main,HEAD                               # check a pull "
        "request\n"
        "  warpwatch submit --toolkit 12.4,13.0 --arch sm_80,sm_90 --no-run");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    SayOnInterrupt("Interrupted; no job was submitted.");
    if (detach_ && invocation.format != Format::kText && invocation.format != Format::kJson)
      return BadInput("--detach has no report to print as {}", ListFormats({invocation.format}));
    ASSIGN_OR_RETURN(const FailOn fail_on, ParseFailOn(Trimmed(fail_on_)));
    ASSIGN_OR_RETURN(std::optional<JobInputs> inputs, Load(invocation));
    ASSIGN_OR_RETURN(v1::JobRequest request, MakeRequest(*inputs, invocation));
    if (invocation.local()) RETURN_IF_ERROR(LocalFarm(Home()).Up(LocalFarm::kRestartOutdated));
    ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
    RETURN_IF_ERROR(inputs->Upload(farm));
    // This removes any temporary checkouts now, since Ctrl-C during the wait would leave them
    // behind.
    inputs.reset();

    SayOnInterrupt("Interrupted; `warpwatch jobs` shows whether the job was submitted.");
    if (request.archs_size() == 1 && Lower(request.archs(0)) == "own")
      RETURN_IF_ERROR(UseOwnArchs(farm, invocation, request));
    ASSIGN_OR_RETURN(const v1::SubmitJobResponse job, SendJob(farm, request, invocation));
    if (detach_ || invocation.format != Format::kText) {
      for (const std::string& note : job.notes()) TellText(note);
    }
    if (detach_) {
      Tell("Submitted; `warpwatch show {} --wait` follows it. {}", job.job(), job.url());
      invocation.Print(job, fmt::format("{}\n", job.job()));
      return 0;
    }
    Tell("Submitted job {}{}", job.job(), job.url().empty() ? "." : ": " + job.url());
    RETURN_IF_ERROR(FollowJob(farm, job.job(), invocation.KeepAlive(), invocation.local()));

    v1::GetReportRequest ask;
    ask.set_job(job.job());
    ASSIGN_OR_RETURN(const auto report, farm.Call(ask));
    RETURN_IF_ERROR(invocation.PrintReport(
        report, RenderReport(report, {WantsColour(STDOUT_FILENO), all_}), fail_on));
    const Outcome outcome = OutcomeOf(report, fail_on);
    if (!outcome.reason.empty()) Tell("warpwatch: {}", outcome.reason);
    const bool has_advice = invocation.format == Format::kText && !report.candidates().empty();
    if (outcome.status == kExitRegression && !has_advice)
      Tell("`warpwatch explain {}` looks for the cause and a workaround.", job.job());
    return outcome.status;
  }

 private:
  absl::StatusOr<JobInputs> Load(const Invocation& invocation) const {
    SuiteOptions options{.libraries = Trimmed(libraries_),
                         .arguments = invocation.program_arguments,
                         .has_environments = variants_.HasEnvironments(),
                         .builds = Trimmed(builds_),
                         .benchmarks = Trimmed(benchmarks_),
                         .keeps_manifest = false};
    ASSIGN_OR_RETURN(options.flag_sets, variants_.ParseFlagSets());
    return JobInputs::Gather(path_, options, variants_.Revisions());
  }

  absl::StatusOr<v1::JobRequest> MakeRequest(const JobInputs& inputs,
                                             const Invocation& invocation) const {
    v1::JobRequest request = inputs.request();
    const LocalSuite& suite = inputs.suite();
    if (!suite.outside_paths.empty()) {
      const bool builds_nothing = std::ranges::all_of(request.suite().builds(), IsNoBuild);
      Tell("These paths are not sent with the suite but read on the worker{}: {}.",
           builds_nothing ? "" : ", so no earlier build is reused",
           fmt::join(suite.outside_paths, ", "));
    }
    if (rebuild_ || !suite.outside_paths.empty()) request.set_salt(RandomToken());
    if (rounds_ < 0 || rounds_ > UINT16_MAX)
      return BadInput("--rounds must be a small, positive number");
    request.set_rounds(rounds_);
    request.set_samples_only(samples_only_);
    RETURN_IF_ERROR(SetMethod(request));
    RETURN_IF_ERROR(variants_.AddTo(request, suite.flag_sets));
    for (const std::string& arch : Trimmed(archs_)) request.add_archs(arch);
    for (const std::string& gpu : Trimmed(gpus_)) request.add_gpus(gpu);
    ASSIGN_OR_RETURN(const auto labels, ParseLabels(labels_));
    request.mutable_labels()->insert(labels.begin(), labels.end());
    request.set_ptx_only(ptx_only_);
    if (!budget_.empty()) {
      ASSIGN_OR_RETURN(const double seconds, ParseSeconds(budget_));
      request.set_budget_seconds(seconds);
    }
    request.set_no_run(no_run_);
    request.set_compile_only_without_gpu(invocation.local());
    request.set_user(UserName());
    return request;
  }

  absl::Status SetMethod(v1::JobRequest& request) const {
    static const std::map<std::string, v1::Method> kMethods = {{"", v1::METHOD_UNSPECIFIED},
                                                               {"auto", v1::METHOD_AUTO},
                                                               {"launch", v1::METHOD_LAUNCH},
                                                               {"process", v1::METHOD_PROCESS}};
    const auto method = kMethods.find(Lower(Trim(method_)));
    if (method == kMethods.end())
      return BadInput("--method must be auto, launch or process, and not \"{}\"", method_);
    request.set_method(method->second);
    const auto window = window_.empty() ? v1::Quick() : ParseWindow(window_);
    if (!window.ok()) return BadInput("--window {}", Message(window.status()));
    for (v1::Benchmark& benchmark : *request.mutable_suite()->mutable_benchmarks()) {
      // Without --window, a benchmark keeps the window that its manifest gives.
      if (!window_.empty() || (quick_ && !benchmark.has_quick()))
        *benchmark.mutable_quick() = *window;
    }
    return absl::OkStatus();
  }

  static absl::Status UseOwnArchs(const Connection& farm, const Invocation& invocation,
                                  v1::JobRequest& request) {
    Tell("Building the base, to learn which architectures the project names.");
    request.set_keeps_own_archs(true);
    ASSIGN_OR_RETURN(const Strings archs, FindOwnArchs(farm, request, invocation));
    if (archs.empty()) {
      Tell("It names none for machine code.");
    } else {
      Tell("It names {}.", fmt::join(archs, ", "));
    }
    request.mutable_archs()->Assign(archs.begin(), archs.end());
    // The farm need not have a GPU for each of them.
    request.set_compile_only_without_gpu(true);
    return absl::OkStatus();
  }

  std::string path_ = CorpusFolder();
  std::int64_t rounds_ = 0;
  bool samples_only_ = false;
  bool rebuild_ = false;
  VariantOptions variants_;
  Strings builds_, benchmarks_, archs_, gpus_, labels_, libraries_, fail_on_;
  std::string budget_, method_, window_;
  bool quick_ = false;
  bool ptx_only_ = false;
  bool no_run_ = false;
  bool detach_ = false;
  bool all_ = false;
};

}  // namespace

CliCommand SubmitCommand(Options& parent) {
  return MakeCommand<Submit>(
      parent.AddCommand("submit", "Build and time a program under each variant, and compare"),
      kReportFormats);
}

}  // namespace warpwatch
