#include "worker/replayer/stage.h"

#include "worker/tracer/driver_api.h"

namespace warpwatch {
namespace {

// A kernel has hung once it has taken this many times as long as in the program, and this long.
constexpr double kMaxSlowdown = 20;
constexpr double kMaxRefereeSlowdown = 100;
constexpr double kGraceSeconds = 1;

Reach ReachOf(const Stage::Setting& setting, const Control& control) {
  Reach reach(setting.launch, setting.kernel, setting.allocated, control.globals());
  if (setting.kernel.may_wait && reach.Has(Region::Kind::kHost))
    throw ReplayError{Obstacle::kWaits};
  return reach;
}

}  // namespace

Stage::Stage(const Setting& setting)
    : setting_(setting),
      stream_(setting.launch.stream()),
      control_(setting.launch, setting.kernel, setting.cache_config),
      reach_(ReachOf(setting, control_)),
      checkpoint_(setting.device, reach_, stream_) {
  // These are of the program's own launches.
  setting.durations.Take();
}

Instance Stage::Load(const BuildPlan& build, std::uint32_t number) const {
  setting_.watchdog.Accuse({build.variant});
  return control_.Imitate(build, setting_.device.Load(build.cubin, number), /*is_referee=*/false);
}

Instance Stage::LoadReferee(const BuildPlan& build) const {
  setting_.watchdog.Accuse({build.variant, /*is_referee=*/true});
  return control_.Imitate(build, setting_.device.Load(build.referee, 0), /*is_referee=*/true);
}

Output Stage::RunOnce(const Instance& instance, bool keep_contents, bool disturbed) {
  constexpr std::uint32_t kPatternStep = 0x9e3779b9;
  setting_.watchdog.Accuse(instance.suspect);
  StartTransfers(instance.constants_in, stream_);
  StartTransfers(instance.variables_in, stream_);
  setting_.device.FillSharedMemory(kPatternStep * runs_++, stream_);
  if (disturbed) checkpoint_.Disturb();
  Check(setting_.launch.LaunchWith(instance.function));
  setting_.memory_is_altered = true;
  const double ns = Wait(instance, 1)[0];
  if (!disturbed) cold_ns_[instance.function] = ns;
  StartTransfers(instance.variables_out, stream_);
  Output output{checkpoint_.FindChanges()};
  if (keep_contents) output.contents = checkpoint_.Copy(output.changes);
  Undo(output.changes);
  written_.insert(output.changes.begin(), output.changes.end());
  if (IsControl(instance) && !output.changes.empty()) control_writes_ = true;
  return output;
}

// The host can write to managed and pinned memory without any call.
bool Stage::IsIdle() const {
  return !control_writes_ && !reach_.Has(Region::Kind::kManaged) &&
         !reach_.Has(Region::Kind::kHost);
}

std::optional<double> Stage::ColdDurationOf(const Instance& instance) const {
  if (!cold_ns_.contains(instance.function)) return std::nullopt;
  return cold_ns_.at(instance.function);
}

std::vector<double> Stage::RunRepeatedly(const Instance& instance, int launches) {
  setting_.watchdog.Accuse(instance.suspect);
  const std::vector<Transfer> undo = checkpoint_.Undo(written_);
  const bool writes_globals = std::ranges::any_of(written_, [&](const auto& change) {
    return checkpoint_.chunks()[change.first].region->kind == Region::Kind::kGlobal;
  });
  StartTransfers(instance.constants_in, stream_);
  setting_.memory_is_altered = true;
  for (int i = 0; i < launches; ++i) {
    StartTransfers(undo, stream_);
    if (i == 0 || writes_globals) StartTransfers(instance.variables_in, stream_);
    Check(setting_.launch.LaunchWith(instance.function));
  }
  return Wait(instance, launches);
}

void Stage::Restore() {
  setting_.watchdog.Accuse(control().suspect);
  Undo(checkpoint_.FindChanges());
}

void Stage::Undo(const Changes& changes) {
  StartTransfers(checkpoint_.Undo(changes), stream_);
  Check(Cuda().synchronize());
  setting_.memory_is_altered = false;
}

// The control does not hang in the program, so if it does here, it waits for something.
std::vector<double> Stage::Wait(const Instance& instance, int launches) const {
  // Restoring memory through the slowest link takes about this long for each chunk.
  constexpr double kSecondsPerChunk = 1e-4;
  const double slowdown = instance.suspect.is_referee ? kMaxRefereeSlowdown : kMaxSlowdown;
  const double seconds_each = slowdown * setting_.expected_ns / 1e9 +
                              kSecondsPerChunk * static_cast<double>(written_.size());
  setting_.watchdog.Limit(kGraceSeconds + launches * seconds_each,
                          IsControl(instance) ? Obstacle::kWaits : Obstacle::kHang,
                          [] { Check(Cuda().synchronize()); });
  std::vector<double> durations = setting_.durations.Take();
  if (std::ssize(durations) != launches) throw ReplayError{Obstacle::kRejected};
  return durations;
}

}  // namespace warpwatch
