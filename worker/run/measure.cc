#include "worker/run/measure.h"

#include <fmt/ranges.h>

#include <map>
#include <set>
#include <vector>

#include "lib/compare/finding_kinds.h"
#include "lib/compare/rounds.h"
#include "lib/compare/timing.h"
#include "worker/inventory/toolkits.h"
#include "worker/run/capture_run.h"
#include "worker/run/jit_runs.h"
#include "worker/run/outcome.h"
#include "worker/run/output_checker.h"
#include "worker/run/profile_run.h"
#include "worker/run/quick_run.h"
#include "worker/run/replays.h"
#include "worker/run/screening_run.h"

namespace warpwatch {
namespace {

// The approximate host overhead of tracing one launch. docs/performance.md has the measurement.
constexpr double kTracingSecondsPerLaunch = 2e-6;

class Measurement {
 public:
  explicit Measurement(RunState& run)
      : run_(run),
        benchmark_(run.spec.benchmark()),
        context_(run.context),
        result_(run.result),
        output_checker_(benchmark_, run.folder, context_.inputs),
        quick_run_(run.spec),
        replays_(run),
        jit_(run),
        tracing_(!benchmark_.untraced()) {}

  absl::Status Run() {
    for (int round = 0;
         WantsAnotherRound(run_.spec, result_, run_.builds, round, run_.runner.spent_seconds());
         ++round) {
      if (tracing_) RETURN_IF_ERROR(RunRound(round, /*traced=*/true));
      if (round == 0) {
        if (tracing_) jit_.DropVariantsThatSuppliedNothing();
        RETURN_IF_ERROR(replays_.Start());
      }
      if (NeedsUntracedRound(round)) RETURN_IF_ERROR(RunRound(round, /*traced=*/false));
      RETURN_IF_ERROR(replays_.ContinueWhileInDoubt());
    }
    DropUnneededBands();
    result_.mutable_environment()->set_cupti(fmt::to_string(fmt::join(cuptis_used_, ", ")));
    return jit_.StoreLoadedCode();
  }

 private:
  bool NeedsUntracedRound(int round) const {
    if (!tracing_) return true;
    // Only the tracer can end a program early.
    if (!tracing_distorts_host_time_ || ended_early_) return false;
    // Metrics need an untraced process in every round. One is enough for a wall time, and even that
    // is not worth it beside replay, or in a run that is about a few kernels.
    const bool has_focus = run_.spec.effort().has_focus();
    return IsHostTimed(benchmark_) || (round == 0 && !replays_.times_kernels() && !has_focus);
  }

  // A later run can take the base's first process as its guide.
  void DropUnneededBands() {
    for (int i = 0; i < result_.processes_size(); ++i) {
      v1::ProcessRecord& process = *result_.mutable_processes(i);
      if (process.variant() == 0 || std::cmp_equal(i, result_.guide())) continue;
      for (v1::Sample& sample : *process.mutable_samples()) sample.clear_bands();
    }
  }

  absl::Status RunRound(int round, bool traced) {
    for (const int position : OrderOfRound(round, result_.variants_size())) {
      while (result_.variants(position).outcome() == v1::RUN_OUTCOME_MEASURED) {
        // A process of this round may have stopped tracing.
        if (traced && !tracing_) return absl::OkStatus();
        RETURN_IF_ERROR(RunProcess(position, round, traced));
        // A process that was discarded is repeated at once.
        if (result_.processes().rbegin()->discard_reason().empty()) break;
      }
    }
    return absl::OkStatus();
  }

  // A variant's output is logged in the first round, and again if it fails.
  absl::Status RunProcess(int position, int round, bool traced) {
    const std::string& label = run_.labels[position];
    const bool may_guide = traced && round == 0 && result_.method() != v1::METHOD_UNSPECIFIED;
    const TracerPlan plan{.bands = round == 0, .quick = quick_run_.plan()};
    ASSIGN_OR_RETURN(Command command,
                     run_.folder.Prepare(run_.programs[position], traced ? &plan : nullptr));
    if (round == 0)
      command.on_output = [&](std::string_view bytes) { context_.attempt.Log(bytes); };
    v1::VariantRun& run = *result_.mutable_variants(position);
    v1::ProcessRecord& process = *result_.add_processes();
    process.set_variant(run.index());
    process.set_untraced(!traced);
    ASSIGN_OR_RETURN(const Exit exit,
                     run_.runner.Run(command, label, fmt::format("round {}", round + 1), process));
    ASSIGN_OR_RETURN(Trace trace, run_.folder.ReadTrace());
    ASSIGN_OR_RETURN(const std::string why_repeated, jit_.Examine(position, exit, trace));
    if (!why_repeated.empty()) {
      process.set_discard_reason(why_repeated);
      context_.attempt.Log(fmt::format("[{}] {}\n", label, why_repeated));
      return absl::OkStatus();
    }

    ASSIGN_OR_RETURN(const v1::VariantRun outcome, Judge(position, exit, trace, process));
    bool excused = false;
    if (outcome.outcome() == v1::RUN_OUTCOME_BROKEN) {
      ASSIGN_OR_RETURN(excused, run_.health.ExcuseFailure(trace, process));
    }
    if (!excused) RecordOutcome(outcome, trace, run, process);
    const bool counts = process.discard_reason().empty();
    if (counts && traced) quick_run_.Learn(trace);
    if (may_guide && (counts || run.outcome() == v1::RUN_OUTCOME_BROKEN))
      replays_.Offer(position, exit, trace);
    if (!counts) {
      context_.attempt.Log(fmt::format("{}\n[{}] {}\n", round == 0 ? "" : outcome.output(), label,
                                       process.discard_reason()));
    }
    return absl::OkStatus();
  }

  // Many programs load CUPTI and never use it. One that fails without the tracer too is simply
  // broken, which is no reason to stop tracing the other variants.
  absl::StatusOr<v1::VariantRun> Classify(int position, const Exit& exit, const Trace& trace) {
    v1::VariantRun classified = ClassifyRun(benchmark_, exit, trace);
    Trace without_cupti = trace;
    without_cupti.uses_cupti = false;
    v1::VariantRun otherwise = ClassifyRun(benchmark_, exit, without_cupti);
    if (classified.outcome() != v1::RUN_OUTCOME_UNTRACED ||
        otherwise.outcome() != v1::RUN_OUTCOME_BROKEN)
      return classified;
    ASSIGN_OR_RETURN(const Command command,
                     run_.folder.Prepare(run_.programs[position], /*plan=*/nullptr));
    v1::ProcessRecord process;
    process.set_variant(result_.variants(position).index());
    process.set_untraced(true);
    ASSIGN_OR_RETURN(const Exit untraced,
                     run_.runner.Run(command, run_.labels[position], "second try", process));
    const bool fails_anyway =
        ClassifyRun(benchmark_, untraced, Trace()).outcome() == v1::RUN_OUTCOME_BROKEN;
    return fails_anyway ? otherwise : classified;
  }

  // Returns what the variant's outcome becomes if this process counts. Adds the process's metrics.
  absl::StatusOr<v1::VariantRun> Judge(int position, const Exit& exit, const Trace& trace,
                                       v1::ProcessRecord& process) {
    v1::VariantRun run = result_.variants(position);
    ASSIGN_OR_RETURN(v1::VariantRun classified, Classify(position, exit, trace));
    jit_.ReviseOutcome(position, exit, trace, classified);
    if (!run_.programs[position].driver_folder.empty())
      CheckLoadedDriver(trace, run.driver(), classified);
    MergeOutcome(std::move(classified), run);
    if (run.outcome() == v1::RUN_OUTCOME_MEASURED && !trace.ended)
      RETURN_IF_ERROR(output_checker_.Check(run_.labels[position], exit.output, run, process));
    return run;
  }

  void RecordOutcome(const v1::VariantRun& outcome, const Trace& trace, v1::VariantRun& run,
                     v1::ProcessRecord& process) {
    if (outcome.outcome() == v1::RUN_OUTCOME_UNTRACED) {
      StopTracing(outcome.reason());
      return;
    }
    run = outcome;
    if (run.outcome() != v1::RUN_OUTCOME_MEASURED) process.set_discard_reason(run.reason());
    RecordSamples(trace, process);
    if (!process.untraced() && process.discard_reason().empty()) RecordCupti(trace);
    if (!tracing_ && !ReportsMetrics(benchmark_)) AddWallTimeMetric(process);
  }

  // The libraries and variables of a variant are those of its first process that had any.
  static void MergeOutcome(v1::VariantRun classified, v1::VariantRun& run) {
    if (!run.loaded_libraries().empty()) classified.clear_loaded_libraries();
    if (!run.variables().empty()) classified.clear_variables();
    run.MergeFrom(classified);
  }

  // All variants must be measured in the same way, so every traced process so far is discarded.
  void StopTracing(const std::string& reason) {
    tracing_ = false;
    result_.clear_method();
    cuptis_used_.clear();
    // Wall times or metrics are now all that is compared.
    run_.health.KeepHostQuiet(context_.load);
    for (v1::ProcessRecord& process : *result_.mutable_processes()) {
      if (!process.untraced() && process.discard_reason().empty())
        process.set_discard_reason(reason);
    }
    *result_.add_findings() =
        MakeFinding(FindingKind::kUntraced, reason + "; so it ran without the tracer");
  }

  void RecordSamples(const Trace& trace, v1::ProcessRecord& process) {
    process.set_untimed_launches(trace.untimed_launches);
    if (trace.ended) {
      process.set_ended_after_launches(trace.ended->launches);
      ended_early_ = true;
    }
    double launches = 0;
    for (const KernelSample& traced : trace.samples) {
      const std::string& name = traced.mangled_name;
      const auto [entry, is_new] = kernel_positions_.emplace(name, result_.kernel_names_size());
      if (is_new) result_.add_kernel_names(name);
      v1::Sample& recorded = *process.add_samples() = traced.sample;
      recorded.set_kernel(entry->second);
      launches += static_cast<double>(recorded.count());
    }
    // The tracer may add at most half of the threshold to the wall time.
    const double overhead_seconds = launches * kTracingSecondsPerLaunch;
    const double tolerable_seconds = ThresholdOf(benchmark_) / 2 * process.wall_seconds();
    if (overhead_seconds > tolerable_seconds) tracing_distorts_host_time_ = true;
  }

  void RecordCupti(const Trace& trace) {
    cuptis_used_.insert(trace.program_cuptis.begin(), trace.program_cuptis.end());
    const std::string workers_cupti =
        fs::path(ChooseCupti(context_.inventory, result_.environment().gpu().arch())).filename();
    if (trace.program_cuptis.empty() && !workers_cupti.empty()) cuptis_used_.insert(workers_cupti);
  }

  static void AddWallTimeMetric(v1::ProcessRecord& process) {
    v1::MetricSample& wall = *process.add_metrics();
    wall.set_name("wall time");
    wall.set_value(process.wall_seconds());
    wall.set_unit("s");
  }

  RunState& run_;
  const v1::Benchmark& benchmark_;
  const TaskContext& context_;
  v1::RunResult& result_;
  OutputChecker output_checker_;
  QuickRun quick_run_;
  Replays replays_;
  JitRuns jit_;
  bool tracing_;
  bool ended_early_ = false;
  // Whether the tracer's overhead is large enough to affect times that are measured on the host.
  bool tracing_distorts_host_time_ = false;
  // The file names of the CUPTI libraries that timed the processes that count.
  std::set<std::string> cuptis_used_;
  // The position of each mangled name in result_.kernel_names().
  std::map<std::string, int> kernel_positions_;
};

// Counters are read in every variant's program, and launches are replayed only in the base's.
absl::Status WarmUp(v1::Pass pass, RunState& run) {
  JitRuns jit(run);
  for (int position = 0; position < run.result.variants_size(); ++position) {
    if (pass == v1::PASS_PROFILE || run.result.variants(position).index() == 0)
      RETURN_IF_ERROR(jit.WarmUp(position));
  }
  return absl::OkStatus();
}

absl::Status Perform(v1::Pass pass, RunState& run) {
  if (pass != v1::PASS_UNSPECIFIED) RETURN_IF_ERROR(WarmUp(pass, run));
  switch (pass) {
    case v1::PASS_UNSPECIFIED:
      return Measurement(run).Run();
    case v1::PASS_SCREEN:
      return Screen(run);
    case v1::PASS_PROFILE:
      return Profile(run);
    case v1::PASS_CAPTURE:
      return Capture(run);
    default:
      return Failure("this worker does not know this kind of run");
  }
}

}  // namespace

absl::StatusOr<v1::RunResult> Measure(const v1::RunSpec& spec, const v1::Gpu& gpu, Gpus& gpus,
                                      const TaskContext& context) {
  RunState run(spec, gpu, gpus, context);
  const v1::Pass pass = spec.effort().focus().pass();
  if (pass == v1::PASS_UNSPECIFIED && IsHostTimed(spec.benchmark()))
    run.health.KeepHostQuiet(context.load);
  RETURN_IF_ERROR(run.FetchPrograms());
  RETURN_IF_ERROR(Perform(pass, run));
  run.health.AddFindings(run.result);
  return std::move(run.result);
}

}  // namespace warpwatch
