#include "worker/replayer/replayer.h"

#include "worker/replayer/capture.h"
#include "worker/replayer/output_experiment.h"
#include "worker/replayer/timing_experiment.h"
#include "worker/tracer/driver_api.h"

namespace warpwatch {
namespace {

// Whether the call is one of those that programs make between launches, and that write no device
// memory.
bool LeavesMemoryAlone(std::string_view function) {
  for (const std::string_view prefix :
       {"cuCtxGet", "cuDeviceGet", "cuEvent", "cuFuncGet", "cuKernelGet", "cuMemcpyDtoH",
        "cuModuleGetFunction", "cuStreamGet"}) {
    if (function.starts_with(prefix)) return true;
  }
  return Contains(function, "Synchronize") || Contains(function, "Query");
}

bool DestroysContext(std::string_view function) {
  return function.starts_with("cuCtxDestroy") || function.starts_with("cuDevicePrimaryCtxReset");
}

}  // namespace

Replayer::Replayer(const TracerPlan& plan, int process, Recorder& recorder, Modules& modules)
    : plan_(plan), recorder_(recorder), modules_(modules), random_(plan.seed) {
  for (const KernelPlan& planned : plan.kernels) {
    Kernel& kernel = kernels_[planned.traced_name.empty() ? planned.name : planned.traced_name];
    kernel.plan = &planned;
    kernel.skips_idle_repeats = planned.skip_idle_repeats;
    for (const LaunchPlan& launch : planned.launches) {
      if (launch.process == process) kernel.pending[{launch.shape, launch.ordinal}] = &launch;
      later_process_has_launches_ |= launch.process > process;
    }
  }
}

void Replayer::OnEnter(const ApiCall& call) {
  gate_.Enter();
  if (const std::optional<CapturedLaunch> launch = CapturedLaunch::Of(call)) {
    OnLaunch(call, *launch);
  } else if (!LeavesMemoryAlone(call.functionName)) {
    const std::lock_guard lock(mutex_);
    ++writing_calls_;
  }
}

void Replayer::OnExit(const ApiCall& call, int error) {
  const std::string_view function = call.functionName;
  {
    const std::lock_guard lock(mutex_);
    if (EndsCapture(function)) captures_ = std::max(captures_ - 1, 0);
    // What is allocated during a capture exists only while its graph runs.
    const bool is_captured = captures_ > 0 && Contains(function, "Async");
    if (error == CUDA_SUCCESS && !is_captured) {
      allocations_.Update(call);
      if (BeginsCapture(function)) ++captures_;
      if (DestroysContext(function)) ForgetContexts();
      // The parameters of both calls begin alike.
      if (function == "cuFuncSetCacheConfig" || function == "cuKernelSetCacheConfig") {
        const auto& set = call.parameters<cuFuncSetCacheConfig_params>();
        cache_configs_[set.hfunc] = set.config;
      }
    }
  }
  gate_.Leave();
}

// If another context survives, its kernels' pointers now lead to memory that is not followed, and
// which Reach asks the driver about.
void Replayer::ForgetContexts() {
  allocations_.Clear();
  devices_.clear();
  cache_configs_.clear();
}

void Replayer::OnLaunch(const ApiCall& call, const CapturedLaunch& launch) {
  std::unique_lock lock(mutex_);
  LastLaunch current{.call = ++writing_calls_};
  const auto found = kernels_.find(modules_.NameOf(call));
  // A captured launch does not run now, and waiting for the GPU would invalidate the capture.
  if (found == kernels_.end() || captures_ > 0) return;
  Kernel& kernel = found->second;
  const auto planned = kernel.pending.extract({launch.shape(), kernel.launches[launch.shape()]++});
  const bool may_skip = kernel.skips_idle_repeats && launch.CanBeSkipped();
  if (may_skip) current.signature = launch.Signature(kernel.plan->parameters);
  const bool is_repeat = may_skip && current.call == last_launch_.call + 1 &&
                         current.signature == last_launch_.signature;
  current.is_idle = is_repeat && last_launch_.is_idle;
  if (planned || (is_repeat && !current.is_idle)) {
    lock.unlock();
    gate_.Leave();
    const bool is_idle = Replay(call, launch, kernel, planned ? planned.mapped() : nullptr);
    gate_.Enter();
    lock.lock();
    if (IsDone()) EndProgram();
    current.is_idle = may_skip && is_idle;
    if (is_repeat && !is_idle) kernel.skips_idle_repeats = false;
  }
  if (current.is_idle) launch.Skip(devices_.at(call.context).nothing());
  last_launch_ = std::move(current);
}

bool Replayer::Replay(const ApiCall& call, const CapturedLaunch& launch, Kernel& kernel,
                      const LaunchPlan* plan) {
  // The idle test is given as long as the program's earlier work.
  const double expected_ns = plan != nullptr ? plan->expected_ns : 1e9 * plan_.max_wait_seconds;
  bool memory_is_altered = false;
  Watchdog watchdog;
  const auto replay = [&] {
    const OwnCalls own_calls;
    watchdog.Accuse({kernel.plan->builds[0].variant});
    decltype(gate_.Close()) closed;
    watchdog.Limit(plan_.max_wait_seconds, Obstacle::kWaits, [&] {
      closed = gate_.Close();
      Check(Cuda().set_context(call.context));
      Check(Cuda().synchronize());
    });
    const Stage::Setting setting{launch,
                                 *kernel.plan,
                                 expected_ns,
                                 allocations_.RegionsOf(call.context),
                                 cache_configs_[launch.function()],
                                 devices_[call.context],
                                 durations_,
                                 watchdog,
                                 memory_is_altered};
    Stage stage(setting);
    RunExperiments(stage, plan);
    return stage.IsIdle();
  };
  std::future<bool> is_idle = std::async(std::launch::async, replay);
  if (const std::optional<Obstacle> late = watchdog.Watch(is_idle)) {
    GiveUp(kernel, *late, watchdog.suspect());
    EndProgram();
  }
  try {
    return is_idle.get();
  } catch (const ReplayError& error) {
    GiveUp(kernel, error.obstacle, watchdog.suspect());
    if (memory_is_altered || error.obstacle == Obstacle::kFault) EndProgram();
    return false;
  }
}

void Replayer::RunExperiments(Stage& stage, const LaunchPlan* plan) {
  LaunchReport report;
  for (const BuildPlan& build : stage.kernel().builds) report.builds.push_back({build.variant});
  const bool captures = plan != nullptr && !stage.kernel().capture.folder.empty();
  if (captures) SaveLaunch(stage);
  if (plan != nullptr && plan->compare_outputs && !captures) {
    CompareOutputs(stage, *plan, report);
  } else {
    stage.RunOnce(stage.control(), /*keep_contents=*/false);
  }
  if (plan != nullptr) {
    if (plan->loads > 0) TimeBuilds(stage, *plan, random_, report);
    recorder_.WriteLine("replayed", std::to_string(plan->id) + "\t" + ReportToJson(report));
  }
}

void Replayer::GiveUp(Kernel& kernel, Obstacle obstacle, const Suspect& suspect) {
  const std::lock_guard lock(mutex_);
  recorder_.WriteLine("obstacle", kernel.plan->name + "\t" + std::to_string(suspect.variant) +
                                      "\t" + std::string(InfoOf(obstacle).name) +
                                      (suspect.is_referee ? "\treferee" : ""));
  kernel.pending.clear();
  kernel.skips_idle_repeats = false;
}

bool Replayer::IsDone() const {
  return !later_process_has_launches_ && std::ranges::all_of(kernels_, [](const auto& kernel) {
    return kernel.second.pending.empty();
  });
}

}  // namespace warpwatch
