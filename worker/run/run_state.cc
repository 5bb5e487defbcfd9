#include "worker/run/run_state.h"

#include "lib/text/version.h"
#include "worker/inventory/drivers.h"

namespace warpwatch {
namespace {

// The part of the time budget that may be spent waiting for other programs and builds to end.
constexpr double kWaitFractionOfBudget = 0.25;

absl::Status AddEnvironment(const TaskContext& context, Program& program, v1::VariantRun& outcome) {
  if (!program.variant->has_environment()) return absl::OkStatus();
  outcome.set_environment(program.variant->environment().name());
  auto opened = OpenEnvironment(program.variant->environment(), context);
  if (absl::IsInvalidArgument(opened.status())) {
    outcome.set_outcome(v1::RUN_OUTCOME_UNSUPPORTED);
    outcome.set_reason("its environment cannot be used on this worker");
    outcome.set_output(Message(opened.status()));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(program.environment, std::move(opened));
  outcome.mutable_packages()->insert(program.environment->packages.begin(),
                                     program.environment->packages.end());
  return absl::OkStatus();
}

absl::Status AddVariant(const v1::RunVariant& variant, RunState& run) {
  run.labels.push_back(variant.label());
  Program& program = run.programs.emplace_back();
  v1::VariantRun& outcome = *run.result.add_variants();
  outcome.set_index(variant.index());
  const v1::Driver* driver = ChooseDriver(run.context.inventory, variant.driver());
  if (driver == nullptr) return Failure("driver {} is no longer installed", variant.driver());
  outcome.set_driver(driver->version());
  if (MajorVersion(variant.toolkit()) > MajorVersion(driver->cuda_version())) {
    outcome.set_outcome(v1::RUN_OUTCOME_UNSUPPORTED);
    outcome.set_reason(fmt::format("driver {} supports CUDA {}, and cannot run programs from {}",
                                   driver->version(), driver->cuda_version(), variant.toolkit()));
  } else {
    outcome.set_outcome(v1::RUN_OUTCOME_MEASURED);
    ASSIGN_OR_RETURN(program, run.folder.Fetch(variant));
    program.driver_folder = driver->folder();
    RETURN_IF_ERROR(AddEnvironment(run.context, program, outcome));
  }
  run.builds.push_back(std::move(program.build));
  return absl::OkStatus();
}

}  // namespace

RunState::RunState(const v1::RunSpec& spec, const v1::Gpu& gpu, Gpus& gpus,
                   const TaskContext& context)
    : spec(spec),
      context(context),
      folder(spec.benchmark(), gpu, context),
      health(gpus, gpu.uuid(), context.attempt,
             absl::Seconds(spec.effort().budget_seconds() * kWaitFractionOfBudget)),
      runner(spec.benchmark(), gpus, health, context) {
  v1::RunEnvironment& environment = *result.mutable_environment();
  *environment.mutable_gpu() = gpu;
  *environment.mutable_driver() = context.inventory.driver();
  *environment.mutable_platform() = context.inventory.platform();
}

absl::Status RunState::FetchPrograms() {
  context.attempt.SetProgress("fetching the programs");
  for (const v1::RunVariant& variant : spec.variants()) {
    if (!variant.artifact().empty()) RETURN_IF_ERROR(AddVariant(variant, *this));
  }
  return absl::OkStatus();
}

const Program& RunState::ProgramOf(std::uint32_t variant) const {
  const auto found = std::ranges::find(result.variants(), variant, &v1::VariantRun::index);
  return programs.at(found - result.variants().begin());
}

Contestant RunState::ContestantAt(int position) const {
  const v1::VariantRun& outcome = result.variants(position);
  const auto variant = std::ranges::find(spec.variants(), outcome.index(), &v1::RunVariant::index);
  return {&*variant, outcome.driver(), &builds[position], programs[position].catalog};
}

}  // namespace warpwatch
