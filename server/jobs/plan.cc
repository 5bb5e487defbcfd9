#include "server/jobs/plan.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>
#include <vector>

#include "lib/blobs/digest.h"
#include "lib/patch/setting.h"
#include "lib/suite/no_build.h"
#include "lib/text/version.h"
#include "lib/toolkit/options.h"
#include "lib/variants/values.h"
#include "server/jobs/builds.h"
#include "server/jobs/run_time.h"
#include "server/jobs/targets.h"
#include "server/jobs/validate.h"
#include "server/jobs/variants.h"

namespace warpwatch {
namespace {

constexpr double kDefaultBudgetSeconds = 120;

v1::Effort EffortOf(const v1::JobRequest& request) {
  v1::Effort effort = request.effort();
  if (effort.method() == v1::METHOD_UNSPECIFIED) effort.set_method(v1::METHOD_PROCESS);
  if (request.has_effort()) return effort;
  effort.set_thorough(request.has_budget_seconds());
  effort.set_budget_seconds(effort.thorough() ? request.budget_seconds() : kDefaultBudgetSeconds);
  effort.set_rounds(request.rounds());
  effort.set_samples_only(request.samples_only());
  effort.set_method(request.method());
  if (request.method() == v1::METHOD_UNSPECIFIED)
    effort.set_method(request.rounds() > 0 ? v1::METHOD_PROCESS : v1::METHOD_AUTO);
  effort.set_compare_outputs(request.compare_outputs());
  return effort;
}

// Whether the option can change what the compiler reads, and so how a program lays out its data.
bool ChangesSource(const NvccOption& option) {
  // The pattern also finds a macro that is passed on, as in -Xcompiler=-DWIDE.
  static const LazyRE2 kMacro = {"(^|[ =,])(-[DU]|--define-macro|--undefine-macro)"};
  if (option.Text() == fmt::format("-D{}", kNoPinsMacro)) return false;
  return option.NamesIncludeFolders() || option.NamesIncludedFiles() ||
         option.NamesOptionsFiles() || RE2::PartialMatch(option.Text(), *kMacro);
}

void SetPairingKeys(const v1::BuildSpec& spec, v1::RunVariant& variant) {
  const Strings flags(spec.flags().begin(), spec.flags().end());
  Strings source = {spec.snapshot(), spec.build().SerializeAsString()};
  if (variant.has_environment()) source.push_back(variant.environment().name());
  for (const NvccOption& option : GroupNvccOptions(flags)) {
    if (ChangesSource(option)) source.push_back(option.Text());
  }
  variant.set_source_key(Digest(ShellJoin(source)));
  variant.set_flags_key(Digest(variant.source_key() + ShellJoin(flags)));
}

// Removes from `variants`, and returns, the first variant and as many others as one worker has the
// drivers for.
std::vector<v1::RunVariant> TakeVariantsForOneRun(std::vector<v1::RunVariant>& variants,
                                                  const Target& target) {
  const auto can_run = [](const Strings& drivers, const v1::RunVariant& variant) {
    return variant.driver().empty() || std::ranges::any_of(drivers, [&](const std::string& driver) {
             return (driver + ".").starts_with(variant.driver() + ".");
           });
  };
  const auto variants_served = [&](const Strings& drivers) -> std::ptrdiff_t {
    if (!can_run(drivers, variants[0])) return 0;
    return std::ranges::count_if(variants, std::bind_front(can_run, drivers));
  };
  std::vector<Strings> driver_sets = target.driver_sets;
  // If no worker has the first variant's driver, its run waits for one that does.
  driver_sets.push_back({variants[0].driver()});
  const Strings drivers = std::ranges::max(driver_sets, {}, variants_served);
  std::vector<v1::RunVariant> taken;
  std::ranges::copy_if(variants, std::back_inserter(taken), std::bind_front(can_run, drivers));
  std::erase_if(variants, std::bind_front(can_run, drivers));
  return taken;
}

void PlanRuns(const v1::Benchmark& benchmark, const Target& target, const v1::JobPlan& plan,
              v1::PlannedComparison& comparison) {
  comparison.set_gpu(target.gpu.empty() ? "any GPU" : target.gpu);
  Strings shared_needs = target.needs;
  std::ranges::move(SelectorNeeds(plan.request()), std::back_inserter(shared_needs));
  const auto add_need = [](const std::string& need, Strings& needs) {
    if (std::ranges::count(needs, need) == 0) needs.push_back(need);
  };
  // An older worker would run the program whole, which only the other methods allow.
  if (benchmark.has_quick() || EffortOf(plan.request()).method() == v1::METHOD_LAUNCH)
    shared_needs.push_back(FeatureNeed("replay-1"));
  const v1::Pass pass = plan.request().effort().focus().pass();
  if (pass != v1::PASS_UNSPECIFIED) shared_needs.push_back(FeatureNeed(kFocusFeature));
  if (pass == v1::PASS_PROFILE) shared_needs.push_back(FeatureNeed(kProfilerFeature));
  std::vector<v1::RunVariant> variants;
  for (const std::uint32_t position : comparison.builds()) {
    const v1::PlannedBuild& build = plan.builds(static_cast<int>(position));
    if (!build.unsupported_reason().empty()) continue;
    const v1::BuildSpec& spec = build.spec();
    v1::RunVariant& variant = variants.emplace_back();
    variant.set_index(build.variant());
    variant.set_label(plan.variants(static_cast<int>(build.variant())).label());
    variant.set_driver(plan.variants(static_cast<int>(build.variant())).driver());
    // The driver must be new enough for this toolkit.
    if (UsesToolkit(spec)) {
      variant.set_toolkit(
          std::max({spec.toolkit(), spec.ptxas_toolkit(), spec.library_toolkit()}, OlderVersion()));
    }
    variant.set_snapshot(spec.snapshot());
    for (const std::string& need : PlanRunTime(plan, benchmark, build, variant))
      add_need(need, shared_needs);
    SetPairingKeys(spec, variant);
    add_need(CpuNeed(spec.platform().cpu()), shared_needs);
  }
  // If only one of several variants is supported, there is nothing to compare, so nothing is run.
  if (std::ssize(variants) < std::min(2, plan.variants_size())) return;

  const std::size_t all = variants.size();
  while (!variants.empty()) {
    v1::PlannedRun& run = *comparison.add_runs();
    v1::RunSpec& spec = *run.mutable_spec();
    *spec.mutable_benchmark() = benchmark;
    spec.set_arch(target.arch);
    *spec.mutable_effort() = EffortOf(plan.request());
    Strings needs = shared_needs;
    int cuda_major = 0;
    for (const v1::RunVariant& variant : TakeVariantsForOneRun(variants, target)) {
      *spec.add_variants() = variant;
      if (variant.driver().empty()) {
        cuda_major = std::max(cuda_major, MajorVersion(variant.toolkit()));
      } else {
        add_need(DriverVersionNeed(variant.driver()), needs);
      }
    }
    spec.set_unpaired(std::cmp_less(spec.variants_size(), all));
    // Ask for a driver that is new enough for every variant, or else for the newest that there is.
    if (const int major = std::min(cuda_major, target.newest_cuda_major); major > 0)
      needs.push_back(DriverNeed(major));
    run.mutable_needs()->Add(needs.begin(), needs.end());
  }
}

void PlanBuild(const v1::Build& build, const Target& target, const Fleet& fleet,
               v1::JobPlan& plan) {
  v1::PlannedComparison compile_only;
  compile_only.set_benchmark(build.name());
  compile_only.set_arch(target.arch);
  for (v1::PlannedBuild& planned :
       SpecifyBuilds(build, {plan.variants().begin(), plan.variants().end()}, target.arch,
                     target.cpu, fleet)) {
    planned.mutable_spec()->set_salt(plan.request().salt());
    if (plan.request().keeps_own_archs()) {
      planned.mutable_spec()->set_keeps_own_archs(true);
      planned.add_needs(FeatureNeed(kOwnArchsFeature));
    }
    if (!plan.request().exact_builds().empty()) {
      *planned.mutable_spec() = plan.request().exact_builds(static_cast<int>(planned.variant()));
      const Strings needs = BuildNeeds(planned.spec());
      planned.mutable_needs()->Assign(needs.begin(), needs.end());
      planned.clear_unsupported_reason();
    }
    if (IsNoBuild(build) && planned.unsupported_reason().empty())
      planned.set_unsupported_reason(WhyNoBuildCannotRun(plan, planned, target));
    compile_only.add_builds(plan.builds_size());
    *plan.add_builds() = std::move(planned);
  }
  std::vector<v1::Benchmark> benchmarks;
  std::ranges::copy_if(
      plan.request().suite().benchmarks(), std::back_inserter(benchmarks),
      [&](const v1::Benchmark& benchmark) { return benchmark.build() == build.name(); });
  if ((!target.timed && !IsNoBuild(build)) || benchmarks.empty()) {
    // Compile-only results belong to the build, so benchmarks that share it get one comparison.
    if (benchmarks.size() == 1) compile_only.set_benchmark(benchmarks.front().name());
    *plan.add_comparisons() = compile_only;
    return;
  }
  for (const v1::Benchmark& benchmark : benchmarks) {
    v1::PlannedComparison comparison = compile_only;
    comparison.set_benchmark(benchmark.name());
    if (target.timed) PlanRuns(benchmark, target, plan, comparison);
    *plan.add_comparisons() = std::move(comparison);
  }
}

}  // namespace

absl::StatusOr<v1::JobPlan> PlanJob(const v1::JobRequest& request, const Fleet& fleet) {
  RETURN_IF_ERROR(Validate(request));
  Strings notes;
  ASSIGN_OR_RETURN(const auto variants, ChooseVariants(request, fleet, notes));
  ASSIGN_OR_RETURN(const auto targets, ChooseTargets(request, fleet, notes));
  v1::JobPlan plan;
  *plan.mutable_request() = request;
  plan.mutable_variants()->Add(variants.begin(), variants.end());
  for (const Target& target : targets) {
    for (const v1::Build& build : request.suite().builds()) PlanBuild(build, target, fleet, plan);
  }
  if (request.exact_builds().empty() &&
      std::ranges::any_of(plan.builds(), HasOutdatedRecipe, &v1::PlannedBuild::spec)) {
    notes.emplace_back(
        "A worker that this job needs runs an older warpwatch, which may not replay launches or "
        "tune kernels, and may miss some kernels and spills; upgrade it.");
  }
  for (const std::string& note : notes) {
    if (std::ranges::count(plan.notes(), note) == 0) plan.add_notes(note);
  }
  return plan;
}

}  // namespace warpwatch
