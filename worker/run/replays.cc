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

Replays::Replays(const v1::RunSpec& spec, const std::vector<Program>& programs,
                 const std::vector<v1::BuildResult>& builds, const RunFolder& folder,
                 ProcessRunner& runner, Attempt& attempt, v1::RunResult& result)
    : spec_(spec),
      programs_(programs),
      builds_(builds),
      folder_(folder),
      runner_(runner),
      attempt_(attempt),
      result_(result) {
  result_.set_method(ReplayMethodOf(spec));
}

bool Replays::times_kernels() const {
  return result_.method() == v1::METHOD_AUTO || result_.method() == v1::METHOD_LAUNCH;
}

void Replays::Offer(int position, const Exit& exit, const Trace& trace) {
  if (!CanBeReplayed(exit, trace)) return;
  const v1::VariantRun& run = result_.variants(position);
  const auto variant = std::ranges::find(spec_.variants(), run.index(), &v1::RunVariant::index);
  contestants_[position] = {&*variant, run.driver(), &builds_[position],
                            programs_[position].catalog, trace};
  first_processes_[position] = result_.processes_size() - 1;
}

// The host is the first variant that works, or else the first that can be replayed.
absl::Status Replays::Start() {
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
  rounds_.emplace(spec_, host->second, others, result_);
  rounds_->BeginFirstRound(
      /*timed=*/times_kernels() && std::ranges::count_if(contestants_, works) > 1,
      /*only_changed_code=*/!times_kernels());
  return FinishRound();
}

absl::Status Replays::ContinueWhileInDoubt() {
  while (times_kernels()) {
    const std::set<std::uint32_t> kernels =
        KernelsToReplayAgain(spec_, result_, builds_, rounds_->rounds(), runner_.spent_seconds());
    if (kernels.empty()) break;
    rounds_->BeginRound(kernels);
    RETURN_IF_ERROR(FinishRound());
  }
  return absl::OkStatus();
}

absl::Status Replays::FinishRound() {
  const auto locate = [&](std::uint32_t variant, const std::string& path) {
    const auto run = std::ranges::find(result_.variants(), variant, &v1::VariantRun::index);
    return folder_.Share(programs_[run - result_.variants().begin()], path);
  };
  const v1::RunVariant& host = *contestants_.at(host_position_).variant;
  while (true) {
    ASSIGN_OR_RETURN(const TracerPlan plan, rounds_->NextPlan(locate));
    if (plan.kernels.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(Command command, folder_.Prepare(programs_[host_position_], &plan));
    command.time_limit = rounds_->TimeLimit();
    v1::ProcessRecord& process = *result_.add_processes();
    process.set_variant(host.index());
    v1::Replay& replay = *process.mutable_replay();
    const std::string title = fmt::format("replay {}", rounds_->rounds());
    ASSIGN_OR_RETURN(const Exit exit, runner_.Run(command, host.label(), title, process));
    // A program that ends by itself has not reached some launch, and its output may say why.
    if (!folder_.WasEnded()) attempt_.Log(LastLines(exit.output, kLoggedLines) + "\n");
    ASSIGN_OR_RETURN(const Trace trace, folder_.ReadTrace());
    // A process that was discarded is repeated at once.
    if (process.discard_reason().empty()) rounds_->Absorb(trace, replay);
    for (const TracedObstacle& obstacle : trace.obstacles) {
      attempt_.Log(fmt::format("[{}] gave up on {}{}, which {}\n", title,
                               obstacle.of_referee ? "the unoptimised build of " : "",
                               ShortName(ReadableName(obstacle.mangled_name)),
                               InfoOf(obstacle.obstacle).text));
    }
  }
}

}  // namespace warpwatch
