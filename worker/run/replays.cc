#include "worker/run/replays.h"

#include "lib/codegen/kernel_name.h"
#include "lib/compare/rounds.h"

namespace warpwatch {
namespace {

constexpr std::size_t kLoggedLines = 10;

// What the run may do besides whole runs: METHOD_PROCESS means that it may only compare outputs.
v1::Method ReplayMethodOf(const v1::RunSpec& spec) {
  const v1::Effort& effort = spec.effort();
  if (spec.variants_size() < 2 || spec.unpaired() || spec.benchmark().untraced())
    return v1::METHOD_UNSPECIFIED;
  if (effort.method() == v1::METHOD_AUTO || effort.method() == v1::METHOD_LAUNCH)
    return effort.method();
  const bool compares_outputs = effort.compare_outputs() && !spec.benchmark().ignore_outputs();
  return compares_outputs ? v1::METHOD_PROCESS : v1::METHOD_UNSPECIFIED;
}

// A program that failed only a check can be replayed, which may show the kernel that is to blame.
bool CanBeReplayed(const Exit& exit, const Trace& trace) {
  return !exit.timed_out && !trace.fault && trace.rejected.empty() && trace.error.empty() &&
         !trace.samples.empty();
}

}  // namespace

absl::Status FinishReplayRound(RunState& run, int host_position, ReplayRounds& rounds) {
  const auto locate = [&](std::uint32_t variant, const std::string& path) {
    return run.folder.Share(run.ProgramOf(variant), path);
  };
  while (true) {
    ASSIGN_OR_RETURN(const TracerPlan plan, rounds.NextPlan(locate));
    if (plan.kernels.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(Command command, run.folder.Prepare(run.programs[host_position], &plan));
    command.time_limit = rounds.TimeLimit();
    v1::ProcessRecord& process = *run.result.add_processes();
    process.set_variant(run.result.variants(host_position).index());
    v1::Replay& replay = *process.mutable_replay();
    const std::string title = fmt::format("replay {}", rounds.rounds());
    ASSIGN_OR_RETURN(const Exit exit,
                     run.runner.Run(command, run.labels[host_position], title, process));
    // A program that ends by itself has not reached some launch, and its output may say why.
    if (!run.folder.WasEnded())
      run.context.attempt.Log(LastLines(exit.output, kLoggedLines) + "\n");
    ASSIGN_OR_RETURN(const Trace trace, run.folder.ReadTrace());
    // A process that was discarded is repeated at once.
    if (process.discard_reason().empty()) rounds.Absorb(trace, replay);
    for (const TracedObstacle& obstacle : trace.obstacles) {
      run.context.attempt.Log(fmt::format("[{}] gave up on {}{}, which {}\n", title,
                                          obstacle.of_referee ? "the unoptimised build of " : "",
                                          ShortName(ReadableName(obstacle.mangled_name)),
                                          InfoOf(obstacle.obstacle).text));
    }
  }
}

Replays::Replays(RunState& run) : run_(run), result_(run.result) {
  result_.set_method(ReplayMethodOf(run.spec));
}

bool Replays::times_kernels() const {
  return result_.method() == v1::METHOD_AUTO || result_.method() == v1::METHOD_LAUNCH;
}

void Replays::Offer(int position, const Exit& exit, const Trace& trace) {
  if (!CanBeReplayed(exit, trace)) return;
  contestants_[position] = run_.ContestantAt(position);
  contestants_[position].trace = trace;
  first_processes_[position] = result_.processes_size() - 1;
}

// The host is the first variant that works, or else the first that can be replayed.
absl::Status Replays::Start() {
  std::erase_if(contestants_, [&](const auto& entry) {
    return result_.variants(entry.first).outcome() == v1::RUN_OUTCOME_UNSUPPORTED;
  });
  std::vector<const Contestant*> others;
  others.reserve(contestants_.size());
  for (const auto& [position, contestant] : contestants_) others.push_back(&contestant);
  if (others.size() < 2) result_.clear_method();
  if (result_.method() == v1::METHOD_UNSPECIFIED) return absl::OkStatus();
  const auto works = [&](const auto& entry) {
    return result_.variants(entry.first).outcome() == v1::RUN_OUTCOME_MEASURED;
  };
  auto host = std::ranges::find_if(contestants_, works);
  if (host == contestants_.end()) host = contestants_.begin();
  host_position_ = host->first;
  std::erase(others, &host->second);
  result_.set_guide(first_processes_.at(host_position_));
  rounds_.emplace(run_.spec, host->second, others, result_);
  rounds_->BeginFirstRound(
      /*timed=*/times_kernels() && std::ranges::count_if(contestants_, works) > 1,
      /*only_changed_code=*/!times_kernels());
  return FinishReplayRound(run_, host_position_, *rounds_);
}

absl::Status Replays::ContinueWhileInDoubt() {
  while (times_kernels()) {
    const std::set<std::uint32_t> kernels = KernelsToReplayAgain(
        run_.spec, result_, run_.builds, rounds_->rounds(), run_.runner.spent_seconds());
    if (kernels.empty()) break;
    rounds_->BeginRound(kernels);
    RETURN_IF_ERROR(FinishReplayRound(run_, host_position_, *rounds_));
  }
  return absl::OkStatus();
}

}  // namespace warpwatch
