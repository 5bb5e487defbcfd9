#include "server/history/reruns.h"

#include <cmath>

#include "lib/compare/timing.h"
#include "lib/compare/verdict.h"
#include "lib/stats/decision.h"
#include "server/history/detect.h"

namespace warpwatch {
namespace {

// The share of a suspected change that a rerun must show.
constexpr double kConfirmingShare = 0.4;

// Null if the plan has no such benchmark.
const v1::BuildSpec* BuildOf(const v1::JobPlan& plan, const v1::Entry& entry) {
  for (const v1::PlannedComparison& planned : plan.comparisons()) {
    if (planned.benchmark() != entry.track().benchmark() || planned.arch() != entry.track().arch())
      continue;
    const std::uint32_t build = planned.builds(static_cast<int>(entry.variant()));
    return &plan.builds(static_cast<int>(build)).spec();
  }
  return nullptr;
}

// Adds the entry's variant and its exact build. Its driver is chosen later, with the GPU.
// The build may have been renamed since the entry's night. It takes the name that the request's
// suite has, which is also the name of the program that the benchmark runs.
void AddSide(const v1::Entry& entry, const v1::JobPlan& plan, const char* role, bool same_source,
             v1::JobRequest& request) {
  v1::BuildSpec spec = *BuildOf(plan, entry);
  spec.mutable_build()->set_name(request.suite().builds(0).name());
  v1::Variant& variant = *request.add_variants();
  variant = plan.variants(static_cast<int>(entry.variant()));
  variant.set_label(fmt::format("{} ({})", role, entry.toolkit()));
  // In a retest, the entry names a newer toolkit than its job had.
  variant.set_toolkit(entry.toolkit());
  variant.clear_driver();
  if (!same_source) {
    variant.mutable_revision()->set_label(entry.source());
    *variant.mutable_revision()->add_builds() = spec.build();
  }
  *request.add_exact_builds() = spec;
}

// The rerun's job, before a GPU has been chosen for it.
v1::JobRequest BuildRequest(const v1::Rerun& rerun, const v1::JobPlan& good,
                            const v1::JobPlan& bad) {
  const v1::BuildSpec& bad_build = *BuildOf(bad, rerun.bad());
  const v1::Track& track = rerun.bad().track();
  const bool retest = rerun.retested_regression() != 0;
  v1::JobRequest request;
  v1::Suite& suite = *request.mutable_suite();
  suite.set_name(track.suite());
  *suite.mutable_cures() = bad.request().suite().cures();
  *suite.add_builds() = bad_build.build();
  for (const v1::Benchmark& benchmark : bad.request().suite().benchmarks()) {
    if (benchmark.name() == track.benchmark()) *suite.add_benchmarks() = benchmark;
  }
  const v1::BuildSpec& good_build = *BuildOf(good, rerun.good());
  const bool same_source =
      good_build.snapshot() == bad_build.snapshot() &&
      good_build.build().SerializeAsString() == bad_build.build().SerializeAsString();
  AddSide(rerun.good(), good, "last good", same_source, request);
  AddSide(rerun.bad(), bad, retest ? "retest" : "first bad", same_source, request);
  if (retest) request.clear_exact_builds();
  request.add_archs(track.arch());
  request.set_git_commit(bad.request().git_commit());
  request.set_salt(bad_build.salt());
  *request.mutable_environment_files() = bad.request().environment_files();
  request.set_user(bad.request().user());
  request.set_background(true);
  request.set_purpose(
      retest ? fmt::format("to retest regression {}", rerun.retested_regression())
             : fmt::format("to confirm a change in {}, lane {}", track.benchmark(), track.lane()));
  const bool only_resources = std::ranges::all_of(rerun.suspects(), [](const v1::Suspect& suspect) {
    return InfoOf(MeasureOf(suspect)).is_resource();
  });
  request.set_no_run(track.gpu().empty() || only_resources);
  return request;
}

bool IsFailure(const v1::Suspect& suspect) { return MeasureOf(suspect) == Measure::kBroken; }

// Replay tells two builds of one source apart. Only whole runs show a slower driver or machine, or
// a failure that comes now and then.
bool ReplayCanConfirm(const v1::Rerun& rerun) {
  const Differences changes = ChangesBetween(rerun.good(), rerun.bad());
  return !changes.empty() && !DiffersAlong(changes, AxisId::kDriver) &&
         !DiffersAlong(changes, AxisId::kSource) && !DiffersAlong(changes, AxisId::kEnvironment) &&
         std::ranges::none_of(rerun.suspects(), IsFailure);
}

struct AvailableGpu {
  std::string uuid;
  // The machine's own comes first.
  Strings drivers;

  bool HasDriver(const std::string& version) const {
    return std::ranges::count(drivers, version) > 0;
  }
  std::string DriverOr(const std::string& wanted, const std::string& substitute) const {
    return HasDriver(wanted) ? wanted : substitute;
  }
};

// The bad result's own GPU, and a second with the same driver to compare it with. If the first is
// unavailable, just one other GPU of its model.
std::vector<AvailableGpu> GpusFor(const v1::Entry& bad, const v1::JobRequest& request,
                                  const Fleet& fleet) {
  std::vector<AvailableGpu> gpus;
  for (const v1::Worker& worker : fleet) {
    for (const v1::Gpu& gpu : worker.inventory().gpus()) {
      if (gpu.model() == bad.track().gpu() && WhyUnavailable(worker, gpu.uuid()).empty() &&
          Satisfies(RunOffers(worker.inventory(), gpu), SelectorNeeds(request)))
        gpus.push_back({gpu.uuid(), DriversOf(worker.inventory())});
    }
  }
  std::ranges::stable_sort(gpus, std::greater(), [&](const AvailableGpu& gpu) {
    return std::pair(gpu.uuid == bad.gpu_uuid(), gpu.HasDriver(bad.driver()));
  });
  if (gpus.size() < 2) return gpus;
  gpus.resize(gpus[0].uuid == bad.gpu_uuid() && gpus[1].HasDriver(bad.driver()) ? 2 : 1);
  return gpus;
}

// A benchmark's total is given the row of a kernel that is launched once.
std::optional<v1::KernelComparison> RowOf(const v1::Comparison& comparison,
                                          const v1::Suspect& suspect) {
  if (const v1::KernelComparison* row = FindRow(comparison, suspect.name())) return *row;
  if (suspect.name() != kTotalName || !comparison.gpu_time().has_ratio()) return std::nullopt;
  v1::KernelComparison row;
  CopyVerdict(comparison.gpu_time(), row);
  row.set_base_seconds(comparison.gpu_time().base_seconds());
  row.set_base_launches(1);
  return row;
}

// Whether the build that was good is now as bad as the suspect; no value if that cannot be told.
std::optional<bool> IsOldBuildBadToo(const v1::Comparison* comparison, const v1::Suspect& suspect) {
  if (comparison == nullptr) return std::nullopt;
  const v1::SideState state = comparison->base().state();
  if (MeasureOf(suspect) == Measure::kBroken && state == v1::SIDE_STATE_BROKEN) return true;
  if (state != v1::SIDE_STATE_TIMED) return std::nullopt;
  if (MeasureOf(suspect) != Measure::kTime) return false;
  const auto row = RowOf(*comparison, suspect);
  if (!row) return std::nullopt;
  const double now =
      row->has_metric() ? row->metric().base() : row->base_seconds() / row->base_launches();
  return ShareShownBy(now, suspect) > 1 - kConfirmingShare;
}

// False if the old driver is gone, so that both builds ran with one driver.
bool ComparedDrivers(const v1::Comparison* comparison) {
  return comparison != nullptr && DiffersAlong(comparison->differences(), AxisId::kDriver);
}

bool FallsOn(Blame blame, const v1::Difference& change, const v1::Comparison* same_gpu) {
  if (blame == Blame::kUnconfirmed) return true;
  if (IsAlong(change, AxisId::kDriver))
    return blame == Blame::kDriver || (blame == Blame::kCode && ComparedDrivers(same_gpu));
  if (IsAlong(change, AxisId::kEnvironment)) return blame == Blame::kEnvironment;
  // A rerun gives both builds the same workload.
  return blame == Blame::kCode && change.what() != kWorkloadDifference;
}

}  // namespace

std::vector<v1::JobRequest> RerunRequests(const v1::Rerun& rerun, const v1::JobPlan& good,
                                          const v1::JobPlan& bad, const Fleet& fleet) {
  if (BuildOf(good, rerun.good()) == nullptr || BuildOf(bad, rerun.bad()) == nullptr) return {};
  v1::JobRequest common = BuildRequest(rerun, good, bad);
  if (common.no_run()) return {common};
  common.add_gpus(rerun.bad().track().gpu());
  *common.mutable_labels() = bad.request().labels();
  if (!ReplayCanConfirm(rerun))
    common.set_rounds(std::max<std::uint32_t>(bad.request().rounds(), kMinProcessesForChange));
  common.set_compare_outputs(std::ranges::any_of(rerun.suspects(), IsFailure));
  // A second GPU serves only to show that the first is at fault, which takes repeated results.
  const bool one_gpu_is_enough =
      rerun.retested_regression() != 0 || std::ranges::all_of(rerun.suspects(), &v1::Suspect::lone);
  std::vector<v1::JobRequest> requests;
  for (const AvailableGpu& gpu : GpusFor(rerun.bad(), common, fleet)) {
    v1::JobRequest& request = requests.emplace_back(common);
    request.set_gpu_uuid(gpu.uuid);
    const std::string bad_driver = gpu.DriverOr(rerun.bad().driver(), gpu.drivers[0]);
    request.mutable_variants(0)->set_driver(gpu.DriverOr(rerun.good().driver(), bad_driver));
    request.mutable_variants(1)->set_driver(bad_driver);
    if (one_gpu_is_enough) break;
  }
  return requests;
}

std::optional<bool> Reproduces(const v1::Comparison& comparison, const v1::Suspect& suspect) {
  const MeasureInfo& info = InfoOf(MeasureOf(suspect));
  if (!Works(comparison.base())) return std::nullopt;
  if (info.measure == Measure::kBroken && comparison.candidate().state() == v1::SIDE_STATE_BROKEN)
    return true;
  if (!Works(comparison.candidate())) return std::nullopt;
  if (info.measure == Measure::kBroken)
    return std::ranges::any_of(comparison.kernels(), HasWrongOutput);
  const auto row = RowOf(comparison, suspect);
  if (!row) return std::nullopt;
  // The history follows the spill stores alone, whereas the finding counts the loads too.
  if (info.measure == Measure::kSpills) {
    return IsWorse(Measure::kSpills, row->base().spill_store_bytes(),
                   row->candidate().spill_store_bytes());
  }
  if (info.is_resource()) return HasFinding(*row, *info.finding);
  if (!row->has_ratio()) return std::nullopt;
  const double confirming_ratio = std::pow(suspect.ratio(), kConfirmingShare);
  const bool ruled_out = row->has_ratio_high() && row->ratio_high() < confirming_ratio;
  if (row->verdict() == v1::VERDICT_INCONCLUSIVE && !ruled_out) return std::nullopt;
  return row->verdict() == v1::VERDICT_SLOWER && row->ratio() > confirming_ratio;
}

std::optional<Blame> BlameFor(const v1::Suspect& suspect, const v1::Rerun& rerun,
                              const v1::Comparison* same_gpu, const v1::Comparison* other_gpu) {
  // What the compiler reports needs no confirmation.
  if (InfoOf(MeasureOf(suspect)).is_resource()) return Blame::kCode;
  const Differences changes = ChangesBetween(rerun.good(), rerun.bad());
  const bool driver_changed = DiffersAlong(changes, AxisId::kDriver);
  std::optional<bool> reproduced;
  if (same_gpu != nullptr) reproduced = Reproduces(*same_gpu, suspect);
  if (reproduced == true)
    return driver_changed && changes.size() == 1 ? Blame::kDriver : Blame::kCode;
  if (suspect.lone()) return std::nullopt;
  const std::optional<bool> old_build_is_bad = IsOldBuildBadToo(same_gpu, suspect);
  if (old_build_is_bad == true) {
    if (IsOldBuildBadToo(other_gpu, suspect) == false) return Blame::kGpu;
    // A rerun has only the environment's new packages.
    if (DiffersAlong(changes, AxisId::kEnvironment)) return Blame::kEnvironment;
    return driver_changed && !ComparedDrivers(same_gpu) ? Blame::kDriver : Blame::kMachine;
  }
  if (!reproduced.has_value() || !old_build_is_bad.has_value()) return Blame::kUnconfirmed;
  return std::nullopt;
}

Differences BlamedChanges(const v1::Rerun& rerun, Blame blame, const v1::Comparison* same_gpu) {
  Differences changes = ChangesBetween(rerun.good(), rerun.bad());
  std::erase_if(changes,
                [&](const v1::Difference& change) { return !FallsOn(blame, change, same_gpu); });
  const std::string& good_gpu = rerun.good().gpu_uuid();
  const std::string& bad_gpu = rerun.bad().gpu_uuid();
  if (blame == Blame::kGpu || (blame == Blame::kMachine && good_gpu != bad_gpu))
    changes.push_back(MakeDifference(kGpuDifference, good_gpu, bad_gpu));
  return changes;
}

}  // namespace warpwatch
