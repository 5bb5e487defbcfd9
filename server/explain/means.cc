#include "server/explain/means.h"

#include "lib/codegen/kernel_name.h"
#include "lib/compare/replayed_launches.h"
#include "lib/compare/sides.h"
#include "lib/compare/verdict.h"
#include "lib/stats/interval.h"
#include "server/explain/symptom.h"
#include "server/jobs/report.h"

namespace warpwatch {
namespace {

bool SomeGpuOffers(const std::string& feature, const std::string& model,
                   const v1::JobRequest& request, const Fleet& fleet) {
  Strings needs = SelectorNeeds(request);
  needs.insert(needs.end(), {FeatureNeed(feature), ModelNeed(model)});
  return std::ranges::any_of(fleet, [&](const v1::Worker& worker) {
    return worker.online() && std::ranges::any_of(worker.inventory().gpus(), [&](const auto& gpu) {
             return Satisfies(RunOffers(worker.inventory(), gpu), needs);
           });
  });
}

double MeanLoadOf(const v1::ReplayedBuild& build) {
  return Mean(std::vector<double>(build.load_ns().begin(), build.load_ns().end()));
}

// The launch in which the candidate's output was wrong, or else in which it lost the most time.
std::optional<v1::ReplayedLaunch> WorstReplayedLaunch(const KernelReplays& kernel, bool is_wrong) {
  const auto harm = [&](const PairedLaunch& paired) {
    if (is_wrong) return paired.other->differences().empty() ? 0.0 : 1.0;
    if (paired.host->load_ns().empty() || paired.launch->only_first()) return 0.0;
    const double ratio = MeanLoadOf(*paired.other) / MeanLoadOf(*paired.host);
    return paired.launch->weight_ns() * (ratio - 1);
  };
  const auto worst = std::ranges::max_element(kernel.launches, {}, harm);
  if (worst == kernel.launches.end() || harm(*worst) <= 0) return std::nullopt;
  v1::ReplayedLaunch launch;
  launch.set_sample(worst->launch->sample());
  launch.set_ordinal(worst->launch->ordinal());
  launch.set_whole_ns(worst->launch->whole_ns());
  return launch;
}

// An early launch of the most common duration, in the shape that lost the most time.
std::optional<v1::ReplayedLaunch> TypicalLaunch(const v1::KernelComparison& row,
                                                const v1::RunResult& guide) {
  const auto worst = std::ranges::max_element(row.shapes(), {}, [](const auto& shape) {
    const v1::Timing& timing = shape.timing();
    return std::pair(timing.has_base_seconds(), timing.candidate_seconds() - timing.base_seconds());
  });
  const auto& samples = guide.processes(0).samples();
  const auto sample = std::ranges::find_if(samples, [&](const v1::Sample& each) {
    return worst != row.shapes().end() && std::cmp_less(each.kernel(), guide.kernel_names_size()) &&
           each.shape().SerializeAsString() == worst->shape().SerializeAsString() &&
           ReadableName(guide.kernel_names(static_cast<int>(each.kernel()))) == row.name();
  });
  if (sample == samples.end() || sample->bands().empty()) return std::nullopt;
  const v1::LaunchBand& band =
      *std::ranges::max_element(sample->bands(), {}, &v1::LaunchBand::sum_ns);
  if (band.ordinals().empty()) return std::nullopt;
  v1::ReplayedLaunch launch;
  launch.set_sample(sample - samples.begin());
  launch.set_ordinal(band.ordinals(std::min(1, band.ordinals_size() - 1)));
  launch.set_whole_ns(band.sum_ns() / static_cast<double>(band.count()));
  return launch;
}

void AddGuide(const Evidence& base, const Evidence& candidate, v1::Inquiry& inquiry) {
  const std::vector<const v1::ProcessRecord*> processes =
      TimedVariant{base.run, base.index}.TracedProcesses();
  if (processes.empty()) return;
  v1::RunResult& guide = *inquiry.mutable_guide();
  *guide.mutable_kernel_names() = base.run->kernel_names();
  *guide.add_variants()->mutable_variables() = RunOf(base).variables();
  *guide.add_processes() = *processes[0];
  std::map<std::string, KernelReplays> replays;
  if (base.run == candidate.run && HostOf(*base.run) == base.index)
    replays = PairLaunches(*base.run, candidate.index, ReadableName);
  for (const int subject : inquiry.subjects()) {
    if (subject == kWholeBenchmark) continue;
    const v1::KernelComparison& row = inquiry.comparison().kernels(subject);
    auto launch = WorstReplayedLaunch(replays[row.name()], HasWrongOutput(row));
    if (!launch) launch = TypicalLaunch(row, guide);
    if (launch) (*inquiry.mutable_launches())[subject] = *launch;
  }
}

}  // namespace

void AddMeans(const StoredJob& job, const v1::PlannedComparison& planned, const Fleet& fleet,
              v1::Inquiry& inquiry) {
  const v1::InquirySide& candidate = inquiry.candidate();
  inquiry.set_has_settings(candidate.spec().recipe() >= kRecipeWithSettings &&
                           !candidate.artifact().empty() && !candidate.spec().ptx_only());
  const auto offers = [&](const char* feature) {
    return SomeGpuOffers(feature, inquiry.comparison().gpu(), job.plan.request(), fleet);
  };
  if (!inquiry.has_benchmark() || !offers(kFocusFeature)) return;
  inquiry.set_has_profiler(offers(kProfilerFeature));
  const std::vector<Evidence> sides = SidesOf(job, planned);
  const auto side_of = [&](const v1::InquirySide& side) {
    return std::ranges::find_if(
        sides, [&](const Evidence& each) { return each.side.label() == side.variant().label(); });
  };
  AddGuide(*side_of(inquiry.base()), *side_of(candidate), inquiry);
}

}  // namespace warpwatch
