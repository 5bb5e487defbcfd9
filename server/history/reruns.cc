#include "server/history/reruns.h"

#include <cmath>

#include "lib/compare/figures.h"
#include "lib/compare/timing.h"
#include "lib/compare/verdict.h"
#include "lib/stats/decision.h"
#include "lib/variants/differences.h"
#include "server/explain/symptom.h"

namespace warpwatch {
namespace {

// The part of a suspected change that a rerun must show.
constexpr double kEnough = 0.4;

// Null if the plan has no such benchmark.
const v1::BuildSpec* BuildOf(const v1::JobPlan& plan, const v1::Entry& entry) {
  for (const v1::PlannedComparison& planned : plan.comparisons()) {
    if (planned.benchmark() == entry.track().benchmark() && planned.arch() == entry.track().arch())
      return &plan.builds(static_cast<int>(planned.builds(static_cast<int>(entry.variant()))))
                  .spec();
  }
  return nullptr;
}

void AddSide(const v1::Entry& entry, const v1::BuildSpec& spec, const char* word, bool same_source,
             v1::JobRequest& request) {
  v1::Variant& variant = *request.add_variants();
  variant.set_label(fmt::format("{} ({})", word, entry.toolkit()));
  variant.set_toolkit(entry.toolkit());
  *variant.mutable_flags() = spec.flags();
  variant.mutable_revision()->set_snapshot(spec.snapshot());
  if (!same_source) {
    variant.mutable_revision()->set_label(entry.source());
    *variant.mutable_revision()->add_builds() = spec.build();
  }
  *request.add_exact_builds() = spec;
}

struct Place {
  std::string uuid;
  Strings drivers;
};

// The bad result's own GPU first, and then those of other machines.
std::vector<Place> PlacesFor(const v1::Entry& bad, const v1::JobRequest& request,
                             const Fleet& fleet) {
  std::vector<Place> places;
  for (const v1::Worker& worker : fleet) {
    for (const v1::Gpu& gpu : worker.inventory().gpus()) {
      const Strings drivers = DriversOf(worker.inventory());
      if (!WhyAway(worker, gpu.uuid()).empty() || gpu.model() != bad.track().gpu() ||
          !Satisfies(RunOffers(worker.inventory(), gpu), SelectorNeeds(request)))
        continue;
      places.push_back({gpu.uuid(), drivers});
    }
  }
  std::ranges::stable_sort(places, std::greater(), [&](const Place& place) {
    return std::pair(place.uuid == bad.gpu_uuid(),
                     std::ranges::count(place.drivers, bad.driver()) > 0);
  });
  if (places.size() > 1 && (places[0].uuid != bad.gpu_uuid() ||
                            std::ranges::count(places[1].drivers, bad.driver()) == 0))
    places.resize(1);
  return places;
}

// The total's row is made up, as a kernel's with one launch.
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
std::optional<bool> OldBuildSuffers(const v1::Comparison* comparison, const v1::Suspect& suspect) {
  if (comparison == nullptr) return std::nullopt;
  const v1::SideState state = comparison->base().state();
  if (suspect.measure() == "broken" && state == v1::SIDE_STATE_BROKEN) return true;
  if (state != v1::SIDE_STATE_TIMED) return std::nullopt;
  if (suspect.measure() != "time") return false;
  const auto row = RowOf(*comparison, suspect);
  if (!row) return std::nullopt;
  const double now =
      row->has_metric() ? row->metric().base() : row->base_seconds() / row->base_launches();
  return std::log(now / suspect.before()) / std::log(suspect.after() / suspect.before()) >
         1 - kEnough;
}

bool DriversDiffer(const v1::Comparison& comparison) {
  return std::ranges::count(comparison.differences(), "driver", &v1::Difference::what) > 0;
}

}  // namespace

std::vector<v1::JobRequest> RerunRequests(const v1::Rerun& rerun, const v1::JobPlan& good,
                                          const v1::JobPlan& bad, const Fleet& fleet) {
  const v1::BuildSpec* before = BuildOf(good, rerun.good());
  const v1::BuildSpec* after = BuildOf(bad, rerun.bad());
  if (before == nullptr || after == nullptr) return {};
  const v1::Track& track = rerun.bad().track();
  const bool retest = rerun.retested_regression() != 0;
  v1::JobRequest request;
  request.mutable_suite()->set_name(track.suite());
  *request.mutable_suite()->mutable_cures() = bad.request().suite().cures();
  *request.mutable_suite()->add_builds() = after->build();
  for (const v1::Benchmark& benchmark : bad.request().suite().benchmarks()) {
    if (benchmark.name() == track.benchmark())
      *request.mutable_suite()->add_benchmarks() = benchmark;
  }
  const bool same_source = before->snapshot() == after->snapshot();
  AddSide(rerun.good(), *before, "last good", same_source, request);
  AddSide(rerun.bad(), *after, retest ? "retest" : "first bad", same_source, request);
  if (retest) request.clear_exact_builds();
  request.add_archs(track.arch());
  request.set_git_commit(bad.request().git_commit());
  request.set_salt(after->salt());
  request.set_user(bad.request().user());
  request.set_background(true);
  request.set_purpose(
      retest ? fmt::format("to retest regression {}", rerun.retested_regression())
             : fmt::format("to confirm a change in {}, lane {}", track.benchmark(), track.lane()));
  request.set_no_run(track.gpu().empty() ||
                     std::ranges::none_of(rerun.suspects(), [](const v1::Suspect& one) {
                       return one.measure() == "time" || one.measure() == "broken";
                     }));
  if (request.no_run()) return {request};

  request.add_gpus(track.gpu());
  *request.mutable_labels() = bad.request().labels();
  request.set_rounds(std::max<std::uint32_t>(bad.request().rounds(), kProcessesForAChange));
  std::vector<v1::JobRequest> requests;
  for (const Place& place : PlacesFor(rerun.bad(), request, fleet)) {
    // A driver that is gone is replaced by the one that is there.
    const auto or_else = [&](const std::string& wanted, const std::string& otherwise) {
      return std::ranges::count(place.drivers, wanted) > 0 ? wanted : otherwise;
    };
    v1::JobRequest& one = requests.emplace_back(request);
    one.set_gpu_uuid(place.uuid);
    one.mutable_variants(1)->set_driver(or_else(rerun.bad().driver(), place.drivers[0]));
    one.mutable_variants(0)->set_driver(or_else(rerun.good().driver(), one.variants(1).driver()));
    // Another GPU is needed only to tell a bad one from its model.
    const bool all_lone = std::ranges::all_of(rerun.suspects(), &v1::Suspect::lone);
    if (retest || all_lone || requests.size() == 2) break;
  }
  return requests;
}

std::optional<bool> Shows(const v1::Comparison& comparison, const v1::Suspect& suspect) {
  if (!Works(comparison.base())) return std::nullopt;
  if (suspect.measure() == "broken" && comparison.candidate().state() == v1::SIDE_STATE_BROKEN)
    return true;
  if (!Works(comparison.candidate())) return std::nullopt;
  if (suspect.measure() == "broken") return false;
  const auto row = RowOf(comparison, suspect);
  if (!row) return std::nullopt;
  if (suspect.measure() == "stack")
    return row->candidate().stack_bytes() > row->base().stack_bytes();
  if (suspect.measure() == "spills")
    return row->candidate().spill_store_bytes() > row->base().spill_store_bytes();
  if (suspect.measure() == "occupancy")
    return std::ranges::count(row->findings(), "occupancy", &v1::Finding::kind) > 0;
  if (!row->has_ratio()) return std::nullopt;
  const double bar = std::pow(suspect.ratio(), kEnough);
  if (row->verdict() == v1::VERDICT_INCONCLUSIVE &&
      !(row->has_ratio_high() && row->ratio_high() < bar))
    return std::nullopt;
  return row->verdict() == v1::VERDICT_SLOWER && row->ratio() > bar;
}

std::optional<std::string> BlameFor(const v1::Suspect& suspect, const v1::Rerun& rerun,
                                    const v1::Comparison* same_gpu,
                                    const v1::Comparison* other_gpu) {
  // What a compiler reports needs no rerun to be believed.
  if (suspect.measure() != "time" && suspect.measure() != "broken") return "code";
  const std::optional<bool> paired = same_gpu == nullptr ? std::nullopt : Shows(*same_gpu, suspect);
  const std::vector<v1::Difference> changes = ChangesBetween(rerun.good(), rerun.bad());
  const bool new_driver = std::ranges::count(changes, "driver", &v1::Difference::what) > 0;
  if (paired == true) return new_driver && changes.size() == 1 ? "driver" : "code";
  if (suspect.lone()) return std::nullopt;
  const std::optional<bool> suffers = OldBuildSuffers(same_gpu, suspect);
  if (suffers == true && OldBuildSuffers(other_gpu, suspect) == false) return "gpu";
  if (suffers == true) return new_driver && !DriversDiffer(*same_gpu) ? "driver" : "machine";
  if (!paired || !suffers) return "";
  return std::nullopt;
}

std::vector<v1::Difference> BlamedChanges(const v1::Rerun& rerun, const std::string& blame,
                                          const v1::Comparison* same_gpu) {
  std::vector<v1::Difference> changes = ChangesBetween(rerun.good(), rerun.bad());
  std::erase_if(changes, [&](const v1::Difference& change) {
    if (blame != "code") return !blame.empty() && change.what() != blame;
    return change.what() == "workload" ||
           (change.what() == "driver" && (same_gpu == nullptr || !DriversDiffer(*same_gpu)));
  });
  if (blame == "gpu" || (blame == "machine" && rerun.good().gpu_uuid() != rerun.bad().gpu_uuid())) {
    changes.emplace_back().set_what("gpu");
    changes.back().set_from(rerun.good().gpu_uuid());
    changes.back().set_to(rerun.bad().gpu_uuid());
  }
  return changes;
}

}  // namespace warpwatch
