#include "worker/run/profile_run.h"

#include "lib/codegen/kernel_name.h"
#include "lib/formats/ncu.h"
#include "worker/run/guided_replay.h"

namespace warpwatch {
namespace {

// Nsight Compute can count a kernel's launches by shape, but then measures one of every shape.
constexpr std::ptrdiff_t kMaxProfiledShapes = 16;
// It launches a kernel about a dozen times, and saves and restores all memory around each.
constexpr absl::Duration kProfilingTime = absl::Minutes(5);

class KernelProfiler {
 public:
  KernelProfiler(RunState& run, const v1::FocusKernel& kernel, int position)
      : run_(run),
        kernel_(kernel),
        position_(position),
        guide_(run.spec.effort().focus().guide()),
        sample_(guide_.processes(0).samples(static_cast<int>(kernel.launch().sample()))),
        report_(run.context.sandbox.Inside("trace/profile.ncu-rep")) {}

  // An error that is INVALID_ARGUMENT is no failure of the farm, and says why nothing was measured.
  absl::StatusOr<v1::KernelProfile> Run() {
    const auto shapes =
        std::ranges::count(guide_.processes(0).samples(), sample_.kernel(), &v1::Sample::kernel);
    if (shapes > kMaxProfiledShapes)
      return BadInput("it is launched in more than {} shapes", kMaxProfiledShapes);
    if (run_.programs[position_].traced_names.contains(
            SpecialisationName(SymbolOf(MangledName()), 2)))
      return BadInput("Nsight Compute cannot tell its specialisations apart");
    Strings ncu = NcuCommand(run_.context.inventory.profiler(), report_);
    ncu.insert(ncu.end(), {"--kernel-name-base", "mangled", "--kernel-name", MangledName(),
                           "--launch-skip", std::to_string(kernel_.launch().ordinal()),
                           "--launch-count", "1", "--kill", "yes"});
    if (shapes > 1) ncu.insert(ncu.end(), {"--filter-mode", "per-launch-config"});
    ASSIGN_OR_RETURN(const Exit exit, RunProgram(ncu));
    if (!IsFile(run_.context.folder / "trace/profile.ncu-rep"))
      return BadInput("{}", WhyNcuFailed(exit.output));
    ASSIGN_OR_RETURN(const std::string raw, Page({"--page", "raw"}));
    ASSIGN_OR_RETURN(const std::string source,
                     Page({"--page", "source", "--print-source", "sass"}));
    return ReadNcuPages(raw, source, sample_.shape());
  }

 private:
  // A library's kernel is in no build.
  std::string MangledName() const {
    for (const v1::CompiledKernel& compiled : run_.builds[position_].kernels()) {
      if (ReadableName(compiled.mangled_name()) == kernel_.name()) return compiled.mangled_name();
    }
    return guide_.kernel_names(static_cast<int>(sample_.kernel()));
  }

  absl::StatusOr<Exit> RunProgram(const Strings& ncu) {
    while (true) {
      ASSIGN_OR_RETURN(Command command,
                       run_.folder.Prepare(run_.programs[position_], /*plan=*/nullptr, ncu));
      command.time_limit += kProfilingTime;
      v1::ProcessRecord& process = *run_.result.add_processes();
      process.set_variant(run_.result.variants(position_).index());
      process.set_untraced(true);
      ASSIGN_OR_RETURN(const Exit exit,
                       run_.runner.Run(command, run_.labels[position_], "counters", process));
      run_.context.attempt.Log(LastLines(exit.output, 10) + "\n");
      // A process that was discarded is repeated at once.
      if (process.discard_reason().empty()) return exit;
    }
  }

  absl::StatusOr<std::string> Page(const Strings& options) const {
    Strings arguments = {
        run_.context.inventory.profiler(), "--import", report_, "--csv", "--print-units", "base"};
    arguments.insert(arguments.end(), options.begin(), options.end());
    Command command = run_.folder.Tool(run_.programs[position_], arguments);
    std::string text;
    command.on_output = [&](std::string_view piece) { text += piece; };
    ASSIGN_OR_RETURN(const Exit exit, warpwatch::Run(command, run_.context.attempt.stop_token()));
    if (!exit.ok()) return BadInput("{}", WhyNcuFailed(text));
    return ValidText(text);
  }

  RunState& run_;
  const v1::FocusKernel& kernel_;
  const int position_;
  const v1::RunResult& guide_;
  const v1::Sample& sample_;
  // The path in the sandbox.
  const std::string report_;
};

}  // namespace

absl::Status Profile(RunState& run) {
  const v1::Focus& focus = run.spec.effort().focus();
  if (!HasUsableGuide(focus)) return absl::OkStatus();
  // Once counters are refused, there is no use in asking again.
  absl::Status refusal;
  for (const v1::FocusKernel& kernel : focus.kernels()) {
    for (int position = 0; position < run.result.variants_size(); ++position) {
      const std::uint32_t variant = run.result.variants(position).index();
      const bool is_wanted = variant == 0 || std::ranges::count(kernel.variants(), variant) > 0;
      if (!is_wanted || run.result.variants(position).outcome() != v1::RUN_OUTCOME_MEASURED)
        continue;
      const absl::StatusOr<v1::KernelProfile> measured =
          refusal.ok() ? KernelProfiler(run, kernel, position).Run() : refusal;
      if (!measured.ok() && !absl::IsInvalidArgument(measured.status())) return measured.status();
      v1::KernelProfile& profile = *run.result.add_profiles() =
          measured.value_or(v1::KernelProfile());
      profile.set_variant(variant);
      profile.set_kernel(kernel.name());
      profile.set_error(ValidText(Message(measured.status())));
      if (profile.error() == kCountersRefused) refusal = measured.status();
    }
    if (run.runner.spent_seconds() > run.spec.effort().budget_seconds()) break;
  }
  return absl::OkStatus();
}

}  // namespace warpwatch
